import * as z from 'zod';
import { jsonOrUndefined } from '../../system/lines.ts';
import { type Claim, SEVERITIES } from './findings.ts';

// Reading the report at the end of a reviewer's answer.

const MOST_CLAIMS = 100;

/** Models have scales of their own. */
const severityOf = (word: unknown): Claim['severity'] => {
  if (/^(high|crit|block|major|severe|error|p[01])/i.test(String(word))) return 'high';
  return /^(low|minor|nit|info|trivial|p3)/i.test(String(word)) ? 'low' : 'medium';
};

const text = (most: number): z.ZodString =>
  z
    .string()
    .max(most)
    .regex(/^[^\0]*$/, 'must not hold a NUL');
const filled = (most: number): z.ZodString => text(most).regex(/\S/, 'must not be empty');

/** Models put code in a fence even within JSON. */
const unfenced = (code: string): string => /^```[\w+-]*\r?\n(.*)\n```\s*$/s.exec(code)?.[1] ?? code;

const claimSchema = z.object({
  file: filled(4096),
  line: z.preprocess((line) => Number.parseInt(String(line), 10), z.int().positive().optional().catch(undefined)),
  quote: filled(10_000).transform(unfenced),
  severity: z.preprocess(severityOf, z.enum(SEVERITIES)),
  problem: filled(20_000),
  proof: text(30_000)
    .nullish()
    .transform((proof) => (proof?.trim() ? unfenced(proof) : undefined)),
  // An empty fix deletes the quote.
  fix: text(30_000)
    .nullish()
    .transform((fix) => (typeof fix === 'string' ? unfenced(fix) : undefined)),
});

/** The JSON list that opens at `start`. Fences are no guide to its end: they may be missing, or lie within a proof. */
function listAt(answer: string, start: number): string {
  const token = /\\.|["[\]]/gs;
  token.lastIndex = start;
  let [depth, isInString] = [0, false];
  for (let match = token.exec(answer); match; match = token.exec(answer)) {
    if (match[0] === '"') isInString = !isInString;
    else if (!isInString && match[0] === '[') depth++;
    else if (!isInString && match[0] === ']' && --depth === 0) return answer.slice(start, token.lastIndex);
  }
  return answer.slice(start);
}

export interface Report {
  claims: Claim[];
  /** Why it cannot be taken as complete. */
  fault?: string;
}

function readList(json: string): Report {
  const list = jsonOrUndefined(json) as unknown[] | undefined;
  if (!list) return { claims: [], fault: 'the list is not valid JSON' };
  const results = list.slice(0, MOST_CLAIMS).map((item) => claimSchema.safeParse(item));
  const faults = results.flatMap(({ error }, index) =>
    (error?.issues ?? []).map(({ path, message }) => `finding ${index + 1}, ${path.join('.') || 'itself'}: ${message}`),
  );
  if (list.length > MOST_CLAIMS) faults.push(`it has more than ${MOST_CLAIMS} findings`);
  return { claims: results.flatMap(({ data }) => data ?? []), fault: faults.slice(0, 5).join('; ') || undefined };
}

const OPENING = /"findings"\s*:\s*(?=\[)/g;

export const hasReport = (answer: string): boolean => answer.search(OPENING) >= 0;

/**
 * The claims of every list in an answer, so that a later one hides none. The last has to be sound, and an empty one
 * does not make up for findings that could not be read.
 */
export function readReport(answer: string): Report {
  const lists: Report[] = [];
  let end = 0;
  let unread: string | undefined;
  for (const { index, 0: opening } of answer.matchAll(OPENING)) {
    if (index < end) continue;
    // Each broken list costs a pass over the rest.
    if (lists.length === MOST_CLAIMS) return { claims: [], fault: 'it has too many lists' };
    const json = listAt(answer, index + opening.length);
    const list = readList(json);
    lists.push(list);
    if (!list.fault) end = index + json.length;
    if (list.claims.length > 0 || /"(file|problem)"\s*:\s*"/.test(json)) unread = list.fault;
  }
  const last = lists.at(-1);
  return {
    claims: lists.flatMap(({ claims }) => claims),
    fault: last ? (last.fault ?? unread) : 'it has no "findings" list',
  };
}
