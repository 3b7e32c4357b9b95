import { readInside } from './instructions.ts';

/** A section for each of `paths` that holds any. */
export function instructionsIn(top: string, paths: string[]): string[] {
  return paths.flatMap((path) => {
    const content = readInside(top, path);
    return content?.trim() ? [`Project instructions from ${path}:\n\n${content}`] : [];
  });
}
