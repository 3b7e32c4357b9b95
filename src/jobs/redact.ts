import { withoutKeys } from '../system/text.ts';
import { isSecretVariable } from '../workspace/secret-variables.ts';

let secrets: string[] | undefined;

/** A server that rejects a key often quotes it, and neither the store nor a reply may hold one. */
export function redact(text: string): string {
  // A short value is a switch or a placeholder, and would match ordinary words.
  secrets ??= Object.entries(process.env).flatMap(([name, value = '']) =>
    value.length >= 12 && !value.startsWith('/') && isSecretVariable(name, value) ? [value] : [],
  );
  return withoutKeys(text, secrets);
}
