/**
 * The build puts this in place of the SDK's JSON Schema validator, which takes a third of start-up to load and serves
 * only elicitation and output schemas. crewmesh uses neither.
 */
export class AjvJsonSchemaValidator {
  getValidator(): never {
    throw new Error('crewmesh is built without a JSON Schema validator.');
  }
}
