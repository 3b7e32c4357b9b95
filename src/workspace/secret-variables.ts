import { isKeyVariable } from '../config/environment.ts';
import type { Allowances } from '../config/schema.ts';

const SECRET_NAME =
  /KEYS?(_|$)|TOKENS?(_|$)|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|AUTHORIZATION|_PWD$|CUSTOM_HEADERS|^OP_SESSION|(^|_)(O?AUTH|PASS|PAT|DSN|JWT|BEARER)(_|$)/i;
/** A password in a URL, a private key, or the way that well-known tokens start. */
const SECRET_VALUE =
  /:\/\/[^\s/:@]*:[^\s/@]+@|PRIVATE KEY-----|^(sk-|sk_live_|gh[opsu]_|github_pat_|glpat-|xox[abp]-|hf_|AIza|AKIA)[\w-]{16}/;
/** Git refuses to run with only some of its GIT_CONFIG_ variables, and they often carry a token. */
const NOT_FOR_COMMANDS = /^(CREWMESH_|GIT_CONFIG_(COUNT|KEY_|VALUE_))/;

export const isSecretVariable = (name: string, value = ''): boolean =>
  SECRET_NAME.test(name) || SECRET_VALUE.test(value) || isKeyVariable(name);

/** `env` without its secrets, but for those that the user allowed. */
export function withoutSecrets(env: NodeJS.ProcessEnv, allow: Allowances): NodeJS.ProcessEnv {
  const mayPass = ([name, value]: [string, string | undefined]): boolean =>
    allow.env.includes(name) || !(isSecretVariable(name, value) || NOT_FOR_COMMANDS.test(name));
  return Object.fromEntries(Object.entries(env).filter(mayPass));
}
