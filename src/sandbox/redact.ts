export { redact } from '../system/secrets.ts';
