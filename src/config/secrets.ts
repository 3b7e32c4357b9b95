const SECRET_NAME =
  /KEYS?(_|$)|TOKENS?(_|$)|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|AUTHORIZATION|_PWD$|CUSTOM_HEADERS|^OP_SESSION|(^|_)(O?AUTH|PASS|PAT|DSN|JWT|BEARER)(_|$)/i;
/** A password in a URL, a private key, or the way that well-known tokens start. */
const SECRET_VALUE =
  /:\/\/[^\s/:@]*:[^\s/@]+@|PRIVATE KEY-----|^(sk-|sk_live_|gh[opsu]_|github_pat_|glpat-|xox[abp]-|hf_|AIza|AKIA)[\w-]{16}/;
/** Settings that only sound like keys, such as MAX_TOKENS or a key file's path, and what keyless servers are given. */
const NO_SECRET = /^(\d{0,9}|true|false|[/~].*|(Bearer )?(none|unused|dummy|empty|ollama|lm-?studio))$/i;

/** Takes a variable or a header. */
export const isSecret = (name: string, value: string): boolean =>
  SECRET_NAME.test(name.replaceAll('-', '_')) || SECRET_VALUE.test(value);

/** Whether a config value holds a secret itself, instead of naming the `$VARIABLE` that does. */
export const isLiteralSecret = (name: string, value: string): boolean =>
  isSecret(name, value) && !/\$\{?[A-Za-z_]/.test(value) && !NO_SECRET.test(value);
