import { readdirSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { ifPresent, projectFolders } from '../../system/files.ts';
import { instructionsIn, readInside } from '../project-instructions.ts';

const OWN_NAMES = ['CLAUDE.md', 'CLAUDE.local.md', '.claude/CLAUDE.md'];

/** Restricted, Claude Code reads only the CLAUDE.md of its own folder: none above it, and no AGENTS.md. */
export function unreadInstructions(folder: string): string[] {
  const folders = projectFolders(folder);
  const sections = (paths: string[]): string[] => instructionsIn(folders[0] ?? folder, paths);
  return folders.flatMap((at) => {
    const own = sections(OWN_NAMES.map((name) => join(at, name)));
    if (own.length === 0) return sections([join(at, 'AGENTS.md')]);
    return at === folder ? [] : own;
  });
}

/** Every file that does or could give instructions, with the files that these import. */
export function instructionFiles(folder: string): string[] {
  const rules = join(folder, '.claude', 'rules');
  const files = new Set([
    ...projectFolders(folder).flatMap((at) => [...OWN_NAMES, 'AGENTS.md'].map((name) => join(at, name))),
    rules,
    ...(ifPresent(() => readdirSync(rules, { recursive: true, encoding: 'utf8' })) ?? []).map((name) =>
      join(rules, name),
    ),
  ]);
  for (const file of files) {
    const content = file.endsWith('.md') ? readInside(folder, file) : undefined;
    for (const [, name = ''] of content?.matchAll(/(?:^|\s)@([\w./-]{1,200})/g) ?? [])
      files.add(resolve(dirname(file), name));
  }
  return [...files];
}
