import { existsSync, rmdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { CrewError } from '../system/errors.ts';
import { digest, ifPresent, isInside, listFolder } from '../system/files.ts';
import { type Edit, type Edited, isSame, listOf, valueAt } from './format.ts';
import type { Host, Setting } from './host.ts';
import { addItem } from './json-format.ts';
import { type FileReceipt, loadReceipt, type Receipt, receiptFile, saveReceipt } from './receipts.ts';
import { formatOf, planRewrite, type Rewrite, rewrite, targetOf } from './user-file.ts';

export interface Change extends Rewrite {
  what: string;
}

/** What is to happen for one host. Making a plan writes nothing. */
export interface Plan {
  changes: Change[];
  notes: string[];
  carryOut(): void;
}

const editedNote = (file: string): string => `${file} has been edited, so it stays as it is.`;

const missingFolders = (folder: string): string[] =>
  existsSync(folder) ? [] : [folder, ...missingFolders(dirname(folder))];

const isSameTarget = (a: Edit, b: Edit): boolean => isSame({ ...a, was: undefined }, { ...b, was: undefined });

function edit(text: string, setting: Extract<Setting, { path: string[] }>): Edited | undefined {
  const format = formatOf(setting.file);
  const read = (from: string): unknown => valueAt(format.parse(from), setting.path);
  const existing = read(text);
  const wanted = 'value' in setting ? setting.value(existing) : setting.item;
  const holds = (found: unknown): boolean =>
    ('item' in setting ? listOf(found) : [found]).some((one) => isSame(one, wanted));
  if (holds(existing)) return undefined;

  const edited = 'item' in setting ? addItem(text, setting.path, wanted) : format.set(text, setting.path, wanted);
  try {
    if (holds(read(edited.text))) return edited;
  } catch {
    // A table cannot be added to one that is written inline.
  }
  throw new Error(`${setting.path[0]} is defined twice or written inline, so ${setting.path.join('.')} cannot be set`);
}

/** Applies the settings of one file to its text, and notes in `receipt` how to take them back. */
function applySettings(
  before: string | undefined,
  settings: Setting[],
  receipt: FileReceipt,
  done: Set<string>,
): string | undefined {
  let text = before;
  for (const setting of settings) {
    if ('content' in setting) {
      if (text === setting.content || (text !== undefined && digest(text) !== receipt.written)) continue;
      text = setting.content;
      receipt.written = digest(text);
    } else {
      const edited = edit(text ?? '', setting);
      if (!edited) continue;
      text = edited.text;
      // The first edit of a place knows what the user had there.
      receipt.edits.push(...edited.edits.filter((next) => !receipt.edits.some((known) => isSameTarget(known, next))));
    }
    done.add(setting.what);
  }
  return text;
}

/** Items of an earlier install that others now stand in for, such as hooks with the path of an older Node. */
function outdatedItems({ edits }: FileReceipt, settings: Setting[]): Edit[] {
  return edits.filter((known) => {
    const items = settings.flatMap((setting) =>
      'item' in setting && isSame(setting.path, known.path) ? [setting.item] : [],
    );
    return known.kind === 'item' && items.length > 0 && !items.some((item) => isSame(item, known.item));
  });
}

export function planInstall(host: Host, settings: Setting[], project?: string): Plan {
  const receipt = loadReceipt(receiptFile(host.id, project));
  const changes: Change[] = [];
  const notes: string[] = [];
  for (const file of new Set(settings.map((setting) => setting.file))) {
    const target = targetOf(file);
    // A link that came with a repo could point at any of the user's files.
    if (project && !isInside(project, target))
      throw new CrewError('refused', `${file} leads out of the project.`, 'Remove the link, or leave out --project.');
    const own = settings.filter((setting) => setting.file === file);
    const kept = receipt[file] ?? { edits: [], isNew: !existsSync(target), folders: missingFolders(dirname(target)) };
    const outdated = outdatedItems(kept, own);
    kept.edits = kept.edits.filter((known) => !outdated.includes(known));
    const done = new Set<string>();
    const change = planRewrite(file, (text) => {
      const after = applySettings(text, own, kept, done);
      if (own.some((setting) => 'content' in setting && setting.content !== after)) notes.push(editedNote(file));
      return after && outdated.reduce(formatOf(file).revert, after);
    });
    if (change.after === change.before) continue;
    receipt[file] = kept;
    changes.push({ ...change, what: [...done].join('; ') });
  }
  return {
    changes,
    notes,
    carryOut(): void {
      // The receipt goes first: taking back an edit that was never made does nothing.
      saveReceipt(receiptFile(host.id, project), receipt);
      changes.forEach(rewrite);
    },
  };
}

function revertAll(file: string, text: string, { edits, isNew, written }: FileReceipt): string | undefined {
  if (written) return digest(text) === written ? undefined : text;
  const depth = ({ kind, path }: Edit): number => (kind === 'container' ? path.length : Number.MAX_SAFE_INTEGER);
  const after = edits.toSorted((a, b) => depth(b) - depth(a)).reduce(formatOf(file).revert, text);
  return isNew && after === '' ? undefined : after;
}

function removeEmptyFolders(receipt: Receipt): void {
  const folders = Object.values(receipt).flatMap((kept) => kept.folders);
  for (const folder of folders.sort((a, b) => b.length - a.length)) {
    if (listFolder(folder).length === 0) ifPresent(() => rmdirSync(folder));
  }
}

export function planUninstall(host: Host, project?: string): Plan {
  const receipt = loadReceipt(receiptFile(host.id, project));
  const changes: Change[] = [];
  const notes: string[] = [];
  for (const [file, kept] of Object.entries(receipt)) {
    const change = planRewrite(file, (text) => text && revertAll(file, text, kept));
    if (change.after !== change.before) changes.push({ ...change, what: 'what install added' });
    else if (kept.written && change.after !== undefined) notes.push(editedNote(file));
  }
  return {
    changes,
    notes,
    carryOut(): void {
      changes.forEach(rewrite);
      removeEmptyFolders(receipt);
      saveReceipt(receiptFile(host.id, project), {});
    },
  };
}
