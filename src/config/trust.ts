import { digest, makePrivateFolder, readText, realPath, writeAtomic } from '../system/files.ts';
import { stateFolder } from '../system/locations.ts';

// A project's config came with the repo and could send keys anywhere, so it counts only while its content is trusted.

const recordOf = (path: string): string => stateFolder('trust', digest(realPath(path)));

export const isTrusted = (path: string, text: string): boolean => readText(recordOf(path)) === digest(text);

export function trust(path: string, text: string): void {
  makePrivateFolder(stateFolder('trust'));
  writeAtomic(recordOf(path), digest(text));
}
