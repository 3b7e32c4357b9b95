import { existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { isSettingsPath, privatePathTest } from '../sandbox/private-paths.ts';
import { CrewError } from '../system/errors.ts';
import { ifPresent, isInside, resolveTyped, writeAtomic } from '../system/files.ts';
import { localTime } from '../system/text.ts';

// The only files that the server itself writes into a project for a read-only job.

/** Where a named file really is, symlinks followed, provided that an answer may be written there. */
export function outputPath(folder: string, named: string): string {
  const path = resolveTyped(folder, named);
  const refuse = (why: string): CrewError =>
    new CrewError('refused', `${named} ${why}.`, 'Name an ordinary file inside the working directory.');
  if (!isInside(folder, path)) throw refuse('leads outside the working directory');
  const isPrivate = privatePathTest()(path);
  const isInGit = path.split(/[/\\]/).includes('.git');
  if (isPrivate || isInGit || isSettingsPath(relative(folder, path)))
    throw refuse("is in git's or an agent's settings");
  if (/[/\\]$/.test(named) || ifPresent(() => statSync(path).isFile()) === false) throw refuse('is not a file');
  return path;
}

/** Checks the path again: the job may have put a symlink in its way. */
export function writeOutput(folder: string, named: string, content: string | Uint8Array): string {
  const path = outputPath(folder, named);
  // Without this, a project that was deleted mid-job would come back as an empty shell.
  statSync(folder);
  mkdirSync(dirname(path), { recursive: true });
  writeAtomic(path, content, ifPresent(() => statSync(path).mode & 0o777) ?? 0o666);
  return path;
}

export function saveToAidocs(folder: string, agent: string, jobId: string, answer: string): string {
  const local = localTime(Date.now()).replace(/[-:]/g, '');
  return writeToAidocs(folder, `${agent}-${local.slice(0, 8)}-${local.slice(9, 15)}-${jobId}.md`, answer);
}

export function writeToAidocs(folder: string, name: string, answer: string): string {
  const path = writeOutput(folder, join('.aidocs', 'crewmesh', name), answer);
  const ignoreFile = join(dirname(path), '.gitignore');
  if (!existsSync(ignoreFile)) writeFileSync(ignoreFile, '*\n', { flag: 'wx' });
  return path;
}
