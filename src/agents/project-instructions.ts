import { statSync } from 'node:fs';
import { ifPresent, isInside, readText, realPath } from '../system/files.ts';

/** Not a folder, and not a pipe or a device, which could hold the server up for good. */
export const readPlainFile = (path: string): string | undefined =>
  ifPresent(() => statSync(path, { throwIfNoEntry: false }))?.isFile() ? readText(path) : undefined;

/** A link that came with the repo must not put a file from elsewhere into the prompt. */
export function readInside(top: string, path: string): string | undefined {
  return isInside(top, realPath(path)) ? readPlainFile(path) : undefined;
}

/** A section for each of `paths` that holds any. */
export function instructionsIn(top: string, paths: string[]): string[] {
  return paths.flatMap((path) => {
    const content = readInside(top, path);
    return content?.trim() ? [`Project instructions from ${path}:\n\n${content}`] : [];
  });
}
