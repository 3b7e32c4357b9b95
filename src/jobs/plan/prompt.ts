import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import { relative } from 'node:path';
import type { Image } from '../../agents/agent.ts';
import { CrewError } from '../../system/errors.ts';
import { ifPresent, isInside } from '../../system/files.ts';
import { leftOutNote, readDiff } from '../../workspace/git-diff.ts';
import type { TaskSpec } from '../record.ts';
import { checkPromptSize, LIMITS } from './limits.ts';
import { requireKind } from './paths.ts';
import type { Task } from './task.ts';

/** The task's own words, in which a private copy's path replaces the project's, and what is attached as it is. */
export interface Prompt {
  words: string;
  attached: string;
  images: Image[];
}

export const section = (tag: string, attributes: string, content: string): string =>
  `\n\n<${tag}${attributes && ` ${attributes}`}>\n${content}${content.endsWith('\n') ? '' : '\n'}</${tag}>`;

/** How each kind of image that all the agents take begins, read as Latin-1. */
const IMAGE_STARTS: Record<string, RegExp> = {
  'image/png': /^\x89PNG\r\n/,
  'image/jpeg': /^\xff\xd8\xff/,
  'image/gif': /^GIF8[79]a.{0,6}[^ -~\n]/s,
  'image/webp': /^RIFF.{4}WEBP/s,
};

function asImage(bytes: Buffer): Image | undefined {
  const start = bytes.toString('latin1', 0, 16);
  const mediaType = Object.keys(IMAGE_STARTS).find((type) => IMAGE_STARTS[type]?.test(start));
  return mediaType === undefined ? undefined : { mediaType, bytes };
}

/** The images among those of these files that still exist. */
export const imagesOf = (files: string[]): Image[] =>
  files.flatMap((path) => ifPresent(() => asImage(readFileSync(path))) ?? []);

function fileSection(path: string, bytes: Buffer, folder: string): string {
  const name = `path=${JSON.stringify(isInside(folder, path) ? relative(folder, path) : path)}`;
  if (asImage(bytes)) return `\n\n<image ${name} />`;
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw new CrewError(
      'bad_input',
      `files: ${path} is not UTF-8 text: it is in another encoding, or a binary other than a PNG, JPEG, GIF or WebP image.`,
      'Save it as UTF-8, or name it in the prompt for the agent to open.',
    );
  }
  return section('file', name, new TextDecoder().decode(bytes));
}

const BLOCKED_RULE =
  'If it cannot be done as asked, as when a test contradicts the task, do not work around that. End with a line "BLOCKED: reason".';

function rulesOf({ rights, verify }: TaskSpec): string {
  const rules = [
    rights.owns && `Change only: ${rights.owns.join(', ')}`,
    verify && `When you finish, this command must pass: ${verify}`,
    rights.write && BLOCKED_RULE,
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

async function diffSection(ref: string, { rights }: TaskSpec, folder: string): Promise<string> {
  const { text, leftOut } = await readDiff(folder, ref, { rights, maxBytes: LIMITS.promptBytes });
  return (
    section('diff', `since=${JSON.stringify(ref)}`, text) + (leftOut.length > 0 ? `\n${leftOutNote(leftOut)}` : '')
  );
}

export async function buildPrompt(task: Task, spec: TaskSpec, folder: string): Promise<Prompt> {
  const { files, directories } = spec.rights;
  for (const path of directories) requireKind(path, 'folder', 'directories');
  for (const path of files) requireKind(path, 'file', 'files');
  const size = weighPrompt(task, spec);
  const diff = task.diff ? await diffSection(task.diff, spec, folder) : '';
  checkPromptSize(size + Buffer.byteLength(diff), 'The prompt with its diff');
  const contents = files.map((path) => ({ path, bytes: readFileSync(path) }));
  return {
    words: wordsOf(task, spec),
    attached: contents.map(({ path, bytes }) => fileSection(path, bytes, folder)).join('') + diff,
    images: contents.flatMap(({ bytes }) => asImage(bytes) ?? []),
  };
}
