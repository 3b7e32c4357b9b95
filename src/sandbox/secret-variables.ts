import type { Allowances } from '../config/schema.ts';
import { isSecretVariable } from '../system/secrets.ts';

/** Git refuses to run with only some of its GIT_CONFIG_ variables, and they often carry a token. */
const NOT_FOR_COMMANDS = /^(CREWMESH_|GIT_CONFIG_(COUNT|KEY_|VALUE_))/;

/** `env` without its secrets, but for those that the user allowed. */
export function withoutSecrets(env: NodeJS.ProcessEnv, allow: Allowances): NodeJS.ProcessEnv {
  const mayPass = ([name, value]: [string, string | undefined]): boolean =>
    allow.env.includes(name) || !(isSecretVariable(name, value) || NOT_FOR_COMMANDS.test(name));
  return Object.fromEntries(Object.entries(env).filter(mayPass));
}
