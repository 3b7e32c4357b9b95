import { distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { LIMITS } from '../jobs/index.ts';
import { type Advice, advice, field } from '../system/advice.ts';
import { CrewError } from '../system/errors.ts';
import { jsonOrUndefined } from '../system/lines.ts';
import { oneLine } from '../system/text.ts';

// Arguments as models send them: null for an absent field, "true", one string for a list, a field of their own.

/** Notes that models and hosts add for themselves. Any other unknown field may have been meant to change the result. */
const HARMLESS =
  /^(description|title|name|label|summary|reason(ing)?|rationale|explanation|justification|comments?|notes?|thoughts?|taskprogress|toolaction|toolsummary|waitforprevious(tools)?)$/;

/** What other tools call our fields. */
const SYNONYMS: Record<string, RegExp> = {
  after: /depend|^needs$|^requires$|waitfor|blockedby|prereq/,
  land: /hold|dry|apply|merge|commit|approv/,
  files: /image|attach|screenshot|file|^paths?$/,
  working_directory: /cwd|^dir|workdir|folder|project|repo/,
  writable: /readonly|writ|edit|sandbox|permi/,
  verify: /test|check|valid/,
  background: /async|detach|wait/,
  timeout_ms: /timeout|deadline/,
  prompt: /task|message|instruction|question|query|context/,
  job_id: /^id$|job/,
};

const isAbsent = (value: unknown): boolean => value === null || value === undefined || value === '';

const simplified = (name: string): string =>
  name
    .slice(0, 60)
    .toLowerCase()
    .replace(/[^a-z]/g, '');

const letters = (name: string): string => [...simplified(name)].sort().join('');

function refuse(path: PropertyKey[], problem: string, next: Advice): CrewError {
  return new CrewError('bad_input', advice`${field(oneLine(path.join('.'), 60) || 'arguments')} ${problem}.`, next);
}

function checkUnknownField(path: PropertyKey[], name: string, known: string[]): void {
  const simple = simplified(name);
  const nearness = (one: string): number => distance(simplified(one), simple);
  const misspelt = known.find((one) => nearness(one) <= (one.length > 5 ? 2 : 1) || letters(one) === letters(name));
  if (!misspelt && HARMLESS.test(simple)) return;
  const meant = misspelt ?? Object.keys(SYNONYMS).find((one) => known.includes(one) && SYNONYMS[one]?.test(simple));
  if (meant) throw refuse([...path, name], 'is not a field', advice`Did you mean ${field(meant)}?`);
  const fields = known.toSorted((a, b) => nearness(a) - nearness(b)).join(', ');
  throw refuse(
    [...path, name],
    'is not a field of this tool',
    fields ? `Its fields, the nearest first: ${fields}.` : 'It has none.',
  );
}

function tidyObject(schema: z.ZodObject, given: object, path: PropertyKey[]): object {
  const known = Object.keys(schema.shape);
  const entries = Object.entries(given).flatMap(([name, value]) => {
    if (isAbsent(value) || (Array.isArray(value) && value.length === 0)) return [];
    const ours = known.includes(name)
      ? name
      : known.find((one) => simplified(one) === simplified(name) && !(one in given));
    if (!ours) checkUnknownField(path, name, known);
    const tidied = ours && tidy(schema.shape[ours], value, [...path, ours]);
    return ours && !(Array.isArray(tidied) && tidied.length === 0) ? [[ours, tidied]] : [];
  });
  return Object.fromEntries(entries);
}

const limitOf = (list: z.ZodArray): number => z.toJSONSchema(list, { io: 'input' }).maxItems ?? LIMITS.paths;

function tidy(schema: z.core.$ZodType, value: unknown, path: PropertyKey[]): unknown {
  if (schema instanceof z.ZodOptional) return tidy(schema.unwrap(), value, path);
  if (schema instanceof z.ZodString || schema instanceof z.ZodEnum) {
    const one = Array.isArray(value) && value.length === 1 ? value[0] : value;
    if (schema instanceof z.ZodString) return typeof one === 'number' ? String(one) : one;
    return schema.options.find((option) => typeof one === 'string' && option === one.toLowerCase()) ?? one;
  }
  const meant =
    typeof value === 'string'
      ? (jsonOrUndefined(value.replace(/^(True|False)$/i, (word) => word.toLowerCase())) ?? value)
      : value;
  if (schema instanceof z.ZodArray) {
    const items: unknown[] = Array.isArray(meant) ? meant : [value];
    // The schema would look at each entry before it counts them.
    if (items.length > LIMITS.paths)
      throw refuse(path, `has ${items.length} entries, past its limit of ${limitOf(schema)}`, 'Send fewer.');
    return items.map((item, index) => tidy(schema.element, item, [...path, index]));
  }
  const isObject = typeof meant === 'object' && meant !== null && !Array.isArray(meant);
  return schema instanceof z.ZodObject && isObject ? tidyObject(schema, meant, path) : meant;
}

export function parseArguments<Input extends z.ZodObject>(schema: Input, given: unknown): z.output<Input> {
  const result = schema.safeParse(tidy(schema, given ?? {}, []), { reportInput: true });
  if (result.success) return result.data;
  const { path, message, input } = result.error.issues[0] as z.core.$ZodIssue;
  const problem = input === undefined ? 'is required' : /^[a-z]/.test(message) ? message : `is not valid: ${message}`;
  throw refuse(path, problem, 'Correct it and try again.');
}
