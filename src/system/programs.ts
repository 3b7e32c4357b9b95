import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import which from 'which';
import { listFolder, readText } from './files.ts';

export interface Program {
  file: string;
  /** Comes before the caller's own arguments. */
  args: string[];
}

/** An IDE started from a dock has a bare PATH, so the usual install folders follow it. */
export function searchFolders(): string[] {
  const home = homedir();
  const nvm = join(home, '.nvm', 'versions', 'node');
  const folders = [
    // CREWMESH_PATH is where `crewmesh install` saw the agents. A relative entry would find a program of the repo's.
    ...[process.env.PATH, process.env.CREWMESH_PATH].flatMap((path = '') => path.split(delimiter)).filter(isAbsolute),
    dirname(process.execPath),
    ...['.local/bin', '.claude/local', '.npm-global/bin', '.volta/bin', '.bun/bin'].map((folder) => join(home, folder)),
    ...listFolder(nvm)
      .reverse()
      .map((version) => join(nvm, version, 'bin')),
    ...(process.platform === 'win32'
      ? [join(home, 'AppData', 'Roaming', 'npm')]
      : ['/opt/homebrew/bin', '/usr/local/bin', '/usr/bin', '/bin']),
  ];
  return [...new Set(folders)];
}

/** What an npm `.cmd` shim would run. Running the shim itself takes cmd.exe, which mangles arguments. */
export function unwrapShim(shim: string): Program | undefined {
  const target = [...(readText(shim) ?? '').matchAll(/"%~?dp0%?\\([^"]+)"\s+%\*/g)].at(-1)?.[1];
  if (!target) return undefined;
  const file = resolve(dirname(shim), ...target.split('\\'));
  return /\.exe$/i.test(file) ? { file, args: [] } : { file: process.execPath, args: [file] };
}

/** Looks afresh each time, so a CLI installed after we started is found. */
export function findProgram(name: string): Program | undefined {
  // Given a bare name, `which` looks in the current folder first on Windows, where a repo could put its own `git`.
  const places = basename(name) === name ? searchFolders().map((folder) => join(folder, name)) : [name];
  for (const place of places) {
    // `which` takes an exception to learn that a file is missing, and most of these are. Windows adds an extension.
    if (process.platform !== 'win32' && !existsSync(place)) continue;
    // Any other kind, such as .bat, would need a shell.
    const file = which.sync(place, { pathExt: '.EXE;.CMD', nothrow: true });
    const program = file && (/\.cmd$/i.test(file) ? unwrapShim(file) : { file, args: [] });
    if (program) return program;
  }
  return undefined;
}
