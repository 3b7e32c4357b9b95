import { withoutKeys } from './text.ts';

const SECRET_NAME =
  /KEYS?(_|$)|TOKENS?(_|$)|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|AUTHORIZATION|(_PWD?|(?<!BY|COM)PASS|CREDS)$|CUSTOM_HEADERS|^OP_SESSION|(^|_)(O?AUTH|PASS|PAT|DSN|JWT|BEARER)(_|$)/i;
/** Bundler names a host's login after the host. */
const BUNDLER_LOGIN = /^BUNDLE_(?!(BUILD|MIRROR|LOCAL|GEM)__)\w+__/;
/** A password in a URL, a private key, or the way that well-known tokens start. */
const SECRET_VALUE =
  /:\/\/[^\s/:@]*:[^\s/@]+@|PRIVATE KEY-----|^(sk-|sk_live_|gh[opsu]_|github_pat_|glpat-|xox[abp]-|hf_|AIza|AKIA)[\w-]{16}/;

/** Keys are long, and mix letters with digits or change case all the time. */
export const looksRandom = (value: string): boolean =>
  /[\da-f-]{32}/i.test(value) ||
  (value.match(/[A-Za-z\d]{10,}/g) ?? []).some(
    (run) => run.length >= 24 || (run.match(/\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z]/g) ?? []).length >= 3,
  );

/** Takes a variable or a header. */
export const isSecret = (name: string, value: string): boolean =>
  SECRET_NAME.test(name.replaceAll('-', '_')) || BUNDLER_LOGIN.test(name) || SECRET_VALUE.test(value);

/** Variables that any config so far has read a key from. Like the environment itself, this is the whole process's. */
const keyVariables = new Set<string>();

export const noteKeyVariable = (name: string): void => void keyVariables.add(name);

export const isSecretVariable = (name: string, value = ''): boolean => isSecret(name, value) || keyVariables.has(name);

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
