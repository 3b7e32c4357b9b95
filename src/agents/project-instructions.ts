import { statSync } from 'node:fs';
import { ifPresent, isInside, readText, realPath } from '../system/files.ts';

/** A link that came with the repo must not put a file from elsewhere into the prompt. */
export function readInside(top: string, path: string): string | undefined {
  const isFile = ifPresent(() => statSync(path))?.isFile();
  return isFile && isInside(top, realPath(path)) ? readText(path) : undefined;
}

/** A section for each of `paths` that holds any. */
export function instructionsIn(top: string, paths: string[]): string[] {
  return paths.flatMap((path) => {
    const content = readInside(top, path);
    return content?.trim() ? [`Project instructions from ${path}:\n\n${content}`] : [];
  });
}
