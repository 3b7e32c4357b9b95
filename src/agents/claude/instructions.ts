import { readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { looksSecret } from '../../sandbox/private-paths.ts';
import { ifPresent, isInside, projectFolders } from '../../system/files.ts';
import type { ConversationSetup } from '../agent.ts';
import { readInside, readPlainFile } from '../project-instructions.ts';
import { userFile } from './settings.ts';

// Restricted, Claude Code reads only the CLAUDE.md and rules of its own folder: none above it, not the user's, and no
// AGENTS.md. The rest is read here.

const OWN_NAMES = ['CLAUDE.md', 'CLAUDE.local.md', '.claude/CLAUDE.md'];

/** A file that does or could give instructions. */
interface Source {
  path: string;
  content?: string;
  /** Claude Code reads this one by itself. */
  isLoaded?: boolean;
}

type Read = (path: string) => string | undefined;

function importsOf(path: string, content: string): string[] {
  const prose = content.replace(/```[\s\S]*?```|`[^`\n]*`/g, '');
  return [...prose.matchAll(/(?:^|\s)@(~\/)?([\p{L}\p{N}_./-]{1,200})/gu)]
    .map(([, inHome, name = '']) => resolve(inHome ? homedir() : dirname(path), name))
    .filter((imported) => !looksSecret(imported));
}

/** These files and all that they import with `@path`. */
function withImports(paths: string[], read: Read): Source[] {
  const found = new Set(paths);
  const sources: Source[] = [];
  for (const path of found) {
    const content = read(path);
    sources.push({ path, content });
    for (const imported of importsOf(path, content ?? '')) found.add(imported);
  }
  return sources;
}

/** With the folders, which change when a rule is added. */
function rulesUnder(folder: string): string[] {
  const names = ifPresent(() => readdirSync(folder, { recursive: true, encoding: 'utf8' })) ?? [];
  return [folder, ...names.filter((name) => /\.md$|(^|[/\\])[^.]+$/.test(name)).map((name) => join(folder, name))];
}

function sourcesOf({ folder, profile }: ConversationSetup): Source[] {
  const folders = projectFolders(folder);
  const read: Read = (path) => readInside(folders[0] ?? folder, path);
  const ofProject = folders.flatMap((at) => {
    const own = OWN_NAMES.map((name) => join(at, name));
    const shared = own.some((path) => read(path)?.trim()) ? [] : [join(at, 'AGENTS.md')];
    const sources = withImports([...own, ...rulesUnder(join(at, '.claude', 'rules'))], read);
    const isLoaded = (path: string): boolean => at === folder && isInside(folder, path);
    return [...sources.map((source) => ({ ...source, isLoaded: isLoaded(source.path) })), ...withImports(shared, read)];
  });
  const ofUser = [userFile('CLAUDE.md', profile), ...rulesUnder(userFile('rules', profile))];
  return [...withImports(ofUser, readPlainFile), ...ofProject];
}

/** A section for each file that Claude Code would miss. */
export function unreadInstructions(setup: ConversationSetup): string[] {
  const unread = sourcesOf(setup).filter(({ content, isLoaded }) => !isLoaded && content?.trim());
  return [...new Set(unread.map(({ path, content }) => `Instructions from ${path}:\n\n${content}`))];
}

export const instructionFiles = (setup: ConversationSetup): string[] => sourcesOf(setup).map(({ path }) => path);
