import { withoutKeys } from '../system/text.ts';
import { isSecretVariable } from './secret-variables.ts';

/** A server that rejects a key often quotes it, and neither the store nor a reply may hold one. */
export function redact(text: string): string {
  // Looked up each time, since any config that is loaded may name another variable as a key.
  const secrets = Object.entries(process.env).flatMap(([name, value = '']) =>
    // A short value is a switch or a placeholder, and would match ordinary words.
    value.length >= 12 && text.includes(value) && !value.startsWith('/') && isSecretVariable(name, value)
      ? [value]
      : [],
  );
  return withoutKeys(text, secrets);
}
