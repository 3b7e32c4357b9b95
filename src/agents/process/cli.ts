import { existsSync } from 'node:fs';
import { constants, devNull, homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { expandVariables, maxOutput } from '../../config/environment.ts';
import type { WorkerProfile } from '../../config/schema.ts';
import { ASK_USER, advice } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { readText, realPath } from '../../system/files.ts';
import { jsonOrUndefined, readLines } from '../../system/lines.ts';
import { type Child, runProcess, withoutHostVariables } from '../../system/processes.ts';
import { findProgram, type Program, searchFolders } from '../../system/programs.ts';
import { oneLine, tail } from '../../system/text.ts';
import { failure, type Vendor } from '../failures.ts';

// What every agent that is a CLI shares: finding it, its environment, reading its events, explaining its exit.

interface Cli {
  title: string;
  program: string;
  installCommand: string;
}

export function requireProgram({ title, program, installCommand }: Cli): Program {
  const found = findProgram(program);
  if (found) return found;
  throw new CrewError(
    'not_installed',
    `${title} is not installed: no \`${program}\` in ${searchFolders().join(delimiter)}.`,
    advice`${ASK_USER} run \`${installCommand}\`, or use another agent.`,
  );
}

type VersionedCli = Cli & { minVersion: string };

export function tooOld(cli: VersionedCli, version: string): CrewError | undefined {
  const release = /^\d+\.\d+\.\d+/.exec(version)?.[0];
  if (!release || release.localeCompare(cli.minVersion, 'en', { numeric: true }) >= 0) return undefined;
  return new CrewError(
    'unsupported_version',
    `${cli.title} ${version} is too old: crewmesh needs ${cli.minVersion} or later.`,
    advice`${ASK_USER} run \`${cli.installCommand}\`, or use another agent.`,
  );
}

/** Throws for a version below the CLI's minimum. One that cannot be read passes. */
export function requireVersion(cli: VersionedCli, version: string): void {
  const error = tooOld(cli, version);
  if (error) throw error;
}

/** For a CLI that turned an option down: either it is too old, or crewmesh is. */
export const unsupportedVersion = (cli: VersionedCli & Vendor, version: string, what: string): CrewError =>
  tooOld(cli, version) ?? failure('unsupported_version', cli, `version ${version}: ${what}`);

/** A call to a crewmesh tool may wait for another job, or for the lead's answer. */
export const CREW_TOOL_TIMEOUT_MS = 86_400_000;

/** Our environment without the host's markers, with a PATH that finds node, and with the profile's variables. */
export function childEnvironment(profile?: WorkerProfile): NodeJS.ProcessEnv {
  return {
    ...withoutHostVariables(),
    PATH: searchFolders().join(delimiter),
    ...profileVariables(profile),
  };
}

/**
 * A CLI runs git by itself, outside the sandbox, and git's settings may name a script that the job has edited. With this
 * its git finds no repo. A profile with `projectSettings` runs the project's own tools there anyway, which may need git.
 */
export const withoutOwnGit = (profile?: WorkerProfile): NodeJS.ProcessEnv =>
  usesProjectSettings(profile) ? {} : { GIT_DIR: devNull };

/** A line's JSON object, also where a banner or an escape code comes before it on the same line. */
function eventIn(line: string): object | undefined {
  const start = line.indexOf('{"');
  const event = start < 0 ? undefined : jsonOrUndefined(line.slice(start, line.lastIndexOf('}') + 1));
  return event as object | undefined;
}

/** Yields each JSON line of a CLI's output as an object, and any other line as a string, until the output ends. */
export async function* readEvents(child: Child, maxLineLength?: number): AsyncGenerator<object | string> {
  const limit = maxOutput();
  // JSON escapes make a line longer than the text it holds.
  const maxLength = maxLineLength ?? limit * 3 + 1_000_000;
  for await (const line of readLines(child.stdout, { maxLength, tooLong: () => tooMuchOutput(limit) })) {
    yield eventIn(line) ?? line;
  }
}

/** For a process that jobs share, where one job's long line must not end the others. Near the longest string there can be. */
export const SHARED_LINE_LENGTH = 500_000_000;

export const tooMuchOutput = (limit: number): CrewError =>
  new CrewError(
    'too_large',
    `The agent was stopped: its output passed CREWMESH_MAX_STDOUT (${limit} bytes).`,
    'Ask for a shorter answer, or raise that limit.',
  );

/** A CLI in a private copy runs under bubblewrap, which reports a signal as a shell does. */
const signalBehind = (code: number | null): string | undefined =>
  Object.entries(constants.signals).find(([, number]) => code === 128 + number)?.[0];

/** Why a CLI's output ended before its end-of-turn event, where the adapter knows no better reason. */
export async function endedEarly(title: string, child: Child, folder: string): Promise<CrewError> {
  await child.stop();
  const { code, signal, error } = await child.exited;
  if (!existsSync(folder)) {
    return new CrewError('machine', `The working directory ${folder} no longer exists.`, 'Restore it and ask again.');
  }
  const how = error
    ? `could not start (${error.message})`
    : `ended (${signal ?? signalBehind(code) ?? `exit ${code}`}) before its turn was over`;
  const said = oneLine(tail(child.stderrTail().trim(), 300), 300);
  return new CrewError(
    'agent_failed',
    `${title} ${how}${said ? `: ${said}` : '.'}`,
    'Ask again, or use another agent; `crewmesh doctor` checks this one.',
  );
}

/** The version in the npm package that a program belongs to, which takes no process to find. */
export function packagedVersion({ file, args }: Program, packageName: string): string | undefined {
  const manifest = jsonOrUndefined(readText(join(realPath(args[0] ?? file), '..', '..', 'package.json')) ?? '');
  const { name, version } = (manifest ?? {}) as { name?: string; version?: string };
  return name === packageName ? version : undefined;
}

export async function versionOf({ file, args }: Program): Promise<string> {
  const command = { file, args: [...args, '--version'], cwd: homedir(), env: childEnvironment() };
  const output = await runProcess(command, { timeoutMs: 10_000 }).catch(() => undefined);
  return /\d+\.\d+\.\d+\S*/.exec(String(output?.stdout))?.[0] ?? 'unknown';
}

export const usesProjectSettings = (profile?: WorkerProfile): boolean =>
  profile !== undefined && 'agent' in profile && profile.projectSettings;

export const profileVariables = (profile?: WorkerProfile): Record<string, string> =>
  expandVariables(profile && 'agent' in profile ? profile.env : {});
