import { CrewError } from '../system/errors.ts';
import { isSecret, noteKeyVariable } from '../system/secrets.ts';
import type { Config } from './schema.ts';

export function numberFromEnvironment(name: string): number | undefined {
  const value = process.env[name]?.trim();
  if (!value) return undefined;
  if (/^[1-9]\d{0,8}$/.test(value)) return Number(value);
  throw new CrewError('bad_config', `${name} is "${value}".`, 'Set it to a whole number above 0, or unset it.');
}

/** The longest that a call waits before it hands back a job id. */
export const longestWaitMs = (): number => numberFromEnvironment('CREWMESH_TIMEOUT') ?? 300_000;

/** The most that an agent may say in one turn, in bytes. */
export const maxOutput = (): number => numberFromEnvironment('CREWMESH_MAX_STDOUT') ?? 10_485_760;

/** Fills in the `$NAME` and `${NAME}` of config values. */
export function expandVariables(values: Record<string, string> = {}): Record<string, string> {
  const lookUp = (_match: string, braced?: string, bare?: string): string => {
    const name = braced ?? bare ?? '';
    const value = process.env[name];
    if (value) return value;
    throw new CrewError(
      'bad_key',
      `The config refers to $${name}, which crewmesh's environment lacks.`,
      'Set it, then run `crewmesh install` again so that the host forwards it.',
    );
  };
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => [key, value.replace(/\$(?:\{(\w+)\}|([A-Za-z_]\w*))/g, lookUp)]),
  );
}

/** Remembers the variables that a config reads keys from, so that commands never see them, whatever their names. */
export function noteKeyVariables({ providers, workers, agents }: Config): void {
  const note = (text: string): void => {
    for (const [, name = ''] of text.matchAll(/\$\{?(\w+)/g)) noteKeyVariable(name);
  };
  for (const { apiKeyEnv, headers = {} } of Object.values(providers)) {
    if (apiKeyEnv) noteKeyVariable(apiKeyEnv);
    note(Object.values(headers).join());
  }
  for (const entry of [...Object.values(workers), ...Object.values(agents)]) {
    const env = ('env' in entry && entry.env) || {};
    // A value such as $HOME/key.json builds a path, and commands need HOME.
    for (const [name, value] of Object.entries(env)) if (isSecret(name, '') && !value.includes('/')) note(value);
  }
}
