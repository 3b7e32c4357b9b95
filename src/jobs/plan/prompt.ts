import { readFileSync } from 'node:fs';
import { relative } from 'node:path';
import type { Image } from '../../agents/agent.ts';
import { advice, field } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { isInside } from '../../system/files.ts';
import { leftOutNote, readDiff } from '../../workspace/git-diff.ts';
import type { TaskSpec } from '../record.ts';
import { type Attachment, asImage, attachmentsOf, isText, namedSize, readLines, sizeOfFiles } from './attachments.ts';
import { jobNamedBy, patchOfJob } from './job-diff.ts';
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

interface Content extends Attachment {
  bytes: Buffer;
}

async function contentOf(attachment: Attachment): Promise<Content> {
  const { path, lines } = attachment;
  if (!lines) return { ...attachment, bytes: readFileSync(path) };
  const { bytes, last } = await readLines(path, lines);
  return { ...attachment, bytes, lines: { from: lines.from, to: last } };
}

function fileSection({ path, bytes, lines, isMatch }: Content, folder: string): string {
  const name = `path=${JSON.stringify(isInside(folder, path) ? relative(folder, path) : path)}`;
  if (!lines && asImage(bytes)) return `\n\n<image ${name} />`;
  if (isText(bytes)) {
    return section('file', lines ? `${name} lines="${lines.from}-${lines.to}"` : name, new TextDecoder().decode(bytes));
  }
  // One icon among the sources should not spoil a glob.
  if (isMatch) return `\n\n<file ${name} omitted="not UTF-8 text" />`;
  throw new CrewError(
    'bad_input',
    advice`${field('files')}: ${path} is not UTF-8 text: it is in another encoding, or a binary other than a PNG, JPEG, GIF or WebP image.`,
    'Save it as UTF-8, or name it in the prompt for the agent to open.',
  );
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

const WITH_FILES = 'The prompt with its files';

/** The bytes of a prompt without its diff, globs and lines, found without reading a file. Refuses one past the limit. */
export function weighPrompt(task: Task, spec: TaskSpec): number {
  const size = Buffer.byteLength(wordsOf(task, spec)) + namedSize(spec);
  checkPromptSize(size, spec.rights.files.length > 0 ? WITH_FILES : 'The prompt');
  return size;
}

async function diffSection(ref: string, { rights }: TaskSpec, folder: string): Promise<string> {
  const author = jobNamedBy(ref);
  if (author) return section('diff', `of=${JSON.stringify(ref)}`, await patchOfJob(author, rights));
  const { text, leftOut } = await readDiff(folder, ref, { rights, maxBytes: LIMITS.promptBytes });
  return (
    section('diff', `since=${JSON.stringify(ref)}`, text) + (leftOut.length > 0 ? `\n${leftOutNote(leftOut)}` : '')
  );
}

export async function buildPrompt(task: Task, spec: TaskSpec, folder: string): Promise<Prompt> {
  for (const path of spec.rights.directories) requireKind(path, 'folder', 'directories');
  const words = wordsOf(task, spec);
  const attachments = await attachmentsOf(spec, folder);
  let size = Buffer.byteLength(words) + sizeOfFiles(attachments.flatMap(({ path, lines }) => (lines ? [] : path)));
  checkPromptSize(size, attachments.length > 0 ? WITH_FILES : 'The prompt');
  const contents: Content[] = [];
  for (const attachment of attachments) {
    const content = await contentOf(attachment);
    if (content.lines) size += content.bytes.length;
    checkPromptSize(size, WITH_FILES);
    contents.push(content);
  }
  const diff = task.diff ? await diffSection(task.diff, spec, folder) : '';
  checkPromptSize(size + Buffer.byteLength(diff), 'The prompt with its diff');
  return {
    words,
    attached: contents.map((content) => fileSection(content, folder)).join('') + diff,
    images: contents.flatMap(({ bytes, lines }) => (!lines && asImage(bytes)) || []),
  };
}
