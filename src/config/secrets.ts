import { isSecret } from '../system/secrets.ts';

/** Settings that only sound like keys, such as MAX_TOKENS or a key file's path, and what keyless servers are given. */
const NO_SECRET = /^(\d{0,9}|true|false|[/~].*|(Bearer )?(none|unused|dummy|empty|ollama|lm-?studio))$/i;

/** Whether a config value holds a secret itself, instead of naming the `$VARIABLE` that does. */
export const isLiteralSecret = (name: string, value: string): boolean =>
  isSecret(name, value) && !/\$\{?[A-Za-z_]/.test(value) && !NO_SECRET.test(value);
