import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import { relative } from 'node:path';
import { CrewError } from '../../system/errors.ts';
import { ifPresent, isInside } from '../../system/files.ts';
import { diffSince } from '../../workspace/git-diff.ts';
import type { TaskSpec } from '../state.ts';
import { checkPromptSize, LIMITS } from './limits.ts';
import { requireKind } from './paths.ts';
import type { Task } from './task.ts';

/** The task's own words, in which a private copy's path replaces the project's, and what is attached as it is. */
export interface Prompt {
  words: string;
  attached: string;
}

export const section = (tag: string, attributes: string, content: string): string =>
  `\n\n<${tag}${attributes && ` ${attributes}`}>\n${content}${content.endsWith('\n') ? '' : '\n'}</${tag}>`;

function fileSection(path: string, folder: string): string {
  const bytes = readFileSync(path);
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw new CrewError(
      'bad_input',
      `files: ${path} is not UTF-8 text: it is an image or other binary, or in another encoding.`,
      'Save it as UTF-8, or name it in the prompt for the agent to open.',
    );
  }
  const name = isInside(folder, path) ? relative(folder, path) : path;
  return section('file', `path=${JSON.stringify(name)}`, new TextDecoder().decode(bytes));
}

function rulesOf({ rights, verify }: TaskSpec): string {
  const rules = [
    rights.owns && `Change only: ${rights.owns.join(', ')}`,
    verify && `When you finish, this command must pass: ${verify}`,
    rights.directories.length > 0 && `You may also read: ${rights.directories.join(', ')}`,
  ].filter(Boolean);
  return rules.length > 0 ? section('rules', '', rules.join('\n')) : '';
}

const wordsOf = (task: Task, spec: TaskSpec): string =>
  task.prompt + (task.contract ? section('contract', '', task.contract) : '') + rulesOf(spec);

/** The bytes of a prompt without its diff, found without reading a file. Refuses one that is past the limit. */
export function weighPrompt(task: Task, spec: TaskSpec): number {
  const { files } = spec.rights;
  const sizeOf = (path: string): number => ifPresent(() => statSync(path).size) ?? 0;
  const size = files.reduce((bytes, path) => bytes + sizeOf(path), Buffer.byteLength(wordsOf(task, spec)));
  checkPromptSize(size, files.length > 0 ? 'The prompt with its files' : 'The prompt');
  return size;
}

export async function buildPrompt(task: Task, spec: TaskSpec, folder: string): Promise<Prompt> {
  const { files, directories } = spec.rights;
  for (const path of directories) requireKind(path, 'folder', 'directories');
  for (const path of files) requireKind(path, 'file', 'files');
  const size = weighPrompt(task, spec);
  const diff = task.diff
    ? section('diff', `since=${JSON.stringify(task.diff)}`, await diffSince(folder, task.diff, LIMITS.promptBytes))
    : '';
  checkPromptSize(size + Buffer.byteLength(diff), 'The prompt with its diff');
  return { words: wordsOf(task, spec), attached: files.map((path) => fileSection(path, folder)).join('') + diff };
}
