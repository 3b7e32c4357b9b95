// A lead has tools and fields where a person at a terminal has commands and flags. So text that tells its reader what
// to do names them as data, and each front end words them. The text around them, paths included, is never rewritten.

export type Term = { tool: string; job?: string } | { field: string } | { askUser: true };

export type Advice = string | (string | Term)[];

/** A command names the `job` too, so that it can be pasted. */
export const tool = (name: string, job?: string): Term => ({ tool: name, job });

export const field = (name: string): Term => ({ field: name });

/** Starts a request that only the user can carry out: "Ask the user to" run this. */
export const ASK_USER: Term = { askUser: true };

/** A template whose values may be terms, or advice themselves. */
export function advice(texts: TemplateStringsArray, ...values: (Advice | Term | number | undefined)[]): Advice {
  return texts
    .flatMap((text, index) => [text, values[index] ?? ''].flat())
    .map((part) => (typeof part === 'number' ? String(part) : part))
    .filter(Boolean);
}

function leadTerm(term: Term): string {
  if ('tool' in term) return term.tool;
  return 'field' in term ? `\`${term.field}\`` : 'Ask the user to';
}

export type Wording = (term: Term) => string;

/** By default in a lead's words, which are also those that are stored. */
export const worded = (text: Advice, wording: Wording = leadTerm): string =>
  typeof text === 'string' ? text : text.map((part) => (typeof part === 'string' ? part : wording(part))).join('');

/** Changes the text around the terms. */
export const mapText = (text: Advice, change: (part: string) => string): Advice =>
  typeof text === 'string' ? change(text) : text.map((part) => (typeof part === 'string' ? change(part) : part));
