import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { makePrivateFolder, realPath, removeTree } from '../system/files.ts';

let root: string | undefined;

/** A private folder that goes when this process ends. Its path is short, as a socket's may have only 104 bytes. */
export function shortFolder(name: string): string {
  if (!root) {
    const made = realPath(mkdtempSync('/tmp/crewmesh-'));
    process.once('exit', () => {
      try {
        removeTree(made);
      } catch {
        // The system clears /tmp in time.
      }
    });
    root = made;
  }
  return makePrivateFolder(join(root, name));
}
