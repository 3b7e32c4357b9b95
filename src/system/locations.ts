import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

// XDG variables are ignored on purpose: some hosts drop them, and every host must see the same jobs and config.

export const configFolder = (): string => join(homedir(), '.config', 'crewmesh');

/** Jobs and tokens. Private to the user and hidden from every sandbox. */
export const stateFolder = (...parts: string[]): string => join(homedir(), '.local', 'state', 'crewmesh', ...parts);

/** Private copies of projects. Outside the state folder, because agents work in them. */
export const copiesFolder = (...parts: string[]): string =>
  join(homedir(), '.local', 'share', 'crewmesh', 'copies', ...parts);

/** Snapshots of projects. Outside the state folder, because an agent's own git in a private copy reads them. */
export const snapshotsFolder = (...parts: string[]): string => join(dirname(copiesFolder()), 'snapshots', ...parts);

/** A file of the installed package. The bundle lives in dist/. */
export const packageFile = (...parts: string[]): string => join(dirname(__dirname), ...parts);

/** The `crewmesh` command as a script for `process.execPath`, so that it needs no PATH. */
export const launcherScript = (): string => packageFile('dist', 'crewmesh.cjs');
