import { existsSync, readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { ifPresent, isInside, projectFolders } from '../../system/files.ts';
import type { ConversationSetup } from '../agent.ts';
import {
  asSections,
  type InstructionFile,
  projectInstructions,
  readInside,
  readPlainFile,
  withImports,
} from '../instructions.ts';
import { userFile } from './settings.ts';

// Restricted, Claude Code reads only the CLAUDE.md and rules of its own folder: none above it, not the user's, and no
// other agent's. The rest is read here.

const OWN_NAMES = ['CLAUDE.md', 'CLAUDE.local.md', '.claude/CLAUDE.md'];

/** With the folders, which change when a rule is added. */
function rulesUnder(folder: string): string[] {
  const names = ifPresent(() => readdirSync(folder, { recursive: true, encoding: 'utf8' })) ?? [];
  return [folder, ...names.filter((name) => /\.md$|(^|[/\\])[^.]+$/.test(name)).map((name) => join(folder, name))];
}

/** `isLoaded` marks those that Claude Code reads by itself. */
function filesOf({ folder, profile, copy }: ConversationSetup): (InstructionFile & { isLoaded?: boolean })[] {
  const folders = projectFolders(folder);
  const rules = folders.flatMap((at) =>
    withImports(rulesUnder(join(at, '.claude', 'rules')), (path) => readInside(folders[0] ?? folder, path)).map(
      (file) => ({ ...file, folder: at, isBorrowed: false }),
    ),
  );
  // A copy may lack a file that git ignores, such as CLAUDE.local.md.
  const isThere = (path: string): boolean =>
    !copy?.mounted || existsSync(join(copy.tree, relative(copy.project, path)));
  const ofProject = [...projectInstructions(folder, OWN_NAMES), ...rules].map((file) => ({
    ...file,
    isLoaded: !file.isBorrowed && file.folder === folder && isInside(folder, file.path) && isThere(file.path),
  }));
  const ofUser = [userFile('CLAUDE.md', profile), ...rulesUnder(userFile('rules', profile))];
  return [...withImports(ofUser, readPlainFile), ...ofProject];
}

/** A section for each file that Claude Code would miss. */
export const unreadInstructions = (setup: ConversationSetup): string[] =>
  asSections(filesOf(setup).filter(({ isLoaded }) => !isLoaded));

export const instructionFiles = (setup: ConversationSetup): string[] => filesOf(setup).map(({ path }) => path);
