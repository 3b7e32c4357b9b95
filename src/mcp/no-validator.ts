// The build puts this in place of the SDK's Node shims. Their JSON Schema validator takes a third of start-up to load
// and serves only elicitation and output schemas, and crewmesh uses neither.

export { default as process } from 'node:process';

export const CORS_IS_POSSIBLE = false;

export class DefaultJsonSchemaValidator {
  getValidator(): never {
    throw new Error('crewmesh is built without a JSON Schema validator.');
  }
}
