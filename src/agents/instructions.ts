import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { looksSecret } from '../sandbox/private-paths.ts';
import { ifPresent, isInside, projectFolders, readSavedText, readText, realPath } from '../system/files.ts';

// One rule for all agents: in each folder from the top of the repo down, an agent gets its own instruction files, and
// where it has none, another agent's.

const COMMON_NAMES = ['AGENTS.md', 'CLAUDE.md', '.claude/CLAUDE.md', 'GEMINI.md'];

/** A file that gives instructions or, without `content`, one that would if it were there. */
export interface InstructionFile {
  path: string;
  content?: string;
}

export interface ProjectInstructions extends InstructionFile {
  /** The folder that it gives instructions for. */
  folder: string;
  /** It is another agent's file, or is imported by one, so the CLI does not read it by itself. */
  isBorrowed: boolean;
}

/** Not a folder, and not a pipe or a device, which could hold the server up for good. */
export const readPlainFile = (path: string): string | undefined =>
  ifPresent(() => statSync(path, { throwIfNoEntry: false }))?.isFile() ? readText(path) : undefined;

/** A link that came with the repo must not put a secret, or a file from elsewhere, into the prompt. */
export function readInside(top: string, path: string): string | undefined {
  const real = realPath(path);
  return isInside(top, real) && !looksSecret(real) ? readPlainFile(path) : undefined;
}

function importsOf(path: string, content: string): string[] {
  const prose = content.replace(/```[\s\S]*?```|`[^`\n]*`/g, '');
  return [...prose.matchAll(/(?:^|\s)@(~\/)?([\p{L}\p{N}_./-]{1,200})/gu)]
    .map(([, inHome, name = '']) => resolve(inHome ? homedir() : dirname(path), name))
    .filter((imported) => !looksSecret(imported));
}

/** These files and all that they import with `@path`. */
export function withImports(paths: string[], read: (path: string) => string | undefined): InstructionFile[] {
  const found = new Set(paths);
  const files: InstructionFile[] = [];
  for (const path of found) {
    const content = read(path);
    files.push({ path, content });
    for (const imported of importsOf(path, content ?? '')) found.add(imported);
  }
  return files;
}

/** Every file that was looked for, so that the paths can serve as `startupFiles`. */
export function projectInstructions(workingFolder: string, ownNames: string[]): ProjectInstructions[] {
  const folders = projectFolders(workingFolder);
  const read = (path: string): string | undefined => readInside(folders[0] ?? workingFolder, path);
  return folders.flatMap((folder) => {
    const files: ProjectInstructions[] = [];
    for (const names of [ownNames, ...COMMON_NAMES.map((name) => [name])]) {
      const paths = names.map((name) => join(folder, name));
      files.push(...withImports(paths, read).map((file) => ({ ...file, folder, isBorrowed: names !== ownNames })));
      if (files.some(({ content }) => content?.trim())) break;
    }
    return files;
  });
}

/** A file that is not UTF-8 is refused with the cause, unless it is no prose: an import may name an image. */
function sectionOf({ path, content = '' }: InstructionFile): string[] {
  const isMisread = content.includes('\uFFFD') || content.includes('\0');
  if (!content.trim() || (isMisread && !/\.(md|txt)$/i.test(path))) return [];
  return [`Instructions from ${path}:\n\n${isMisread ? readSavedText(path) : content}`];
}

/** A section of a prompt for each file that holds anything. */
export const asSections = (files: InstructionFile[]): string[] => [...new Set(files.flatMap(sectionOf))];
