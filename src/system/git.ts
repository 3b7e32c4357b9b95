import { CrewError } from './errors.ts';
import { lazy } from './lazy.ts';
import { type Output, runProcess, withoutHostVariables } from './processes.ts';
import { findProgram } from './programs.ts';
import { oneLine } from './text.ts';

export interface GitCall {
  cwd: string;
  env?: NodeJS.ProcessEnv;
  config?: Record<string, string>;
  input?: string;
  /** Past this much output git is stopped, and what it has printed is the result. */
  maxBytes?: number;
}

/** Even a command that only reads can start a hook or a monitor, or fetch. */
const RUN_NOTHING = { 'core.hooksPath': '/dev/null', 'core.fsmonitor': 'false', 'protocol.allow': 'never' };

export const NO_USER_CONFIG = { GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };

const gitFile = lazy(() => {
  const program = findProgram('git');
  if (program) return program.file;
  throw new CrewError('not_installed', 'git was not found.', 'Install git 2.38 or later.');
});

/** Runs git, whatever its exit code. GIT_* variables are dropped: started from a hook, they name the user's index. */
export function tryGit(args: string[], { cwd, env, config, input, maxBytes }: GitCall): Promise<Output> {
  const inherited = Object.fromEntries(
    Object.entries(withoutHostVariables()).filter(([name]) => !name.startsWith('GIT_')),
  );
  const settings = Object.entries({ ...RUN_NOTHING, ...config });
  const variables: NodeJS.ProcessEnv = { ...inherited, LC_ALL: 'C', GIT_CONFIG_COUNT: `${settings.length}`, ...env };
  for (const [index, [key, value]] of settings.entries()) {
    variables[`GIT_CONFIG_KEY_${index}`] = key;
    variables[`GIT_CONFIG_VALUE_${index}`] = value;
  }
  return runProcess({ file: gitFile(), args, cwd, env: variables }, { input, maxBytes });
}

export const gitFailed = (command: string | undefined, { code, stderr }: Output): CrewError =>
  new CrewError(
    'machine',
    `git ${command} ${code === null ? 'was stopped by a signal' : `failed: ${oneLine(stderr, 400)}`}.`,
    'Check that the disk has room and that git is 2.38 or later, then try again.',
  );

export async function git(args: string[], call: GitCall): Promise<Buffer> {
  const output = await tryGit(args, call);
  if (output.code !== 0 && output.stdout.length <= (call.maxBytes ?? Infinity)) throw gitFailed(args[0], output);
  return output.stdout;
}

export const lineOf = (output: Buffer): string => output.toString().trimEnd();

/** The records of a command run with -z. */
export const recordsOf = (output: Buffer): string[] => output.toString().split('\0').slice(0, -1);

export const asRecords = (records: string[]): string => records.map((record) => `${record}\0`).join('');
