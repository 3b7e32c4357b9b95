import { isDeepStrictEqual } from 'node:util';

/** One change to a settings file, with what it takes to reverse it. */
export type Edit =
  /** A value under a key. `was` is the text of the value that it replaced. */
  | { kind: 'entry'; path: string[]; was?: string }
  /** One element of a list that others share. */
  | { kind: 'item'; path: string[]; item: unknown }
  /** An object or list that had to be made, or was empty and read `was`. It is reversed only once it is empty again. */
  | { kind: 'container'; path: string[]; was?: string };

export interface Edited {
  text: string;
  edits: Edit[];
}

/** Changes a file's text in place. `revert` is the exact inverse, so no copy of the user's file has to be kept. */
export interface Format {
  /** Throws an Error that names the line and the cause. */
  parse(text: string): unknown;
  set(text: string, path: string[], value: unknown): Edited;
  revert(text: string, edit: Edit): string;
}

export type Fields = Record<string, unknown>;

export const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const fieldsOf = (value: unknown): Fields => (isFields(value) ? value : {});

export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

export const valueAt = (document: unknown, path: string[]): unknown =>
  path.reduce((value, key) => fieldsOf(value)[key], document);

/** Compares data whatever the order of its keys or the prototypes that a parser gave it. */
export const isSame = (a: unknown, b: unknown): boolean => isDeepStrictEqual(structuredClone(a), structuredClone(b));

/** The last line end of a file that may mix them, since that is where text is added. */
export const lineEndOf = (text: string): string => (text[text.lastIndexOf('\n') - 1] === '\r' ? '\r\n' : '\n');

export const splice = (text: string, start: number, end: number, inserted = ''): string =>
  text.slice(0, start) + inserted + text.slice(end);
