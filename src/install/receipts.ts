import { rmSync } from 'node:fs';
import { digest, makePrivateFolder, readText, writeAtomic } from '../system/files.ts';
import { stateFolder } from '../system/locations.ts';
import type { Edit } from './format.ts';

/** What `install` did to one file. */
export interface FileReceipt {
  edits: Edit[];
  isNew: boolean;
  /** The folders that were made for it. */
  folders: string[];
  /** The digest of a file that is ours as a whole. */
  written?: string;
}

/** By file, for one host in the user's home or in one project. */
export type Receipt = Record<string, FileReceipt>;

export const receiptFile = (host: string, project?: string): string =>
  stateFolder('installs', `${host}${project ? `-${digest(project)}` : ''}.json`);

export function loadReceipt(file: string): Receipt {
  const text = readText(file);
  return text ? JSON.parse(text).files : {};
}

export function saveReceipt(file: string, files: Receipt): void {
  if (Object.keys(files).length === 0) {
    rmSync(file, { force: true });
    return;
  }
  makePrivateFolder(stateFolder('installs'));
  writeAtomic(file, JSON.stringify({ version: 1, files }));
}
