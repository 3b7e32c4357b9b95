import { distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { LIMITS } from '../jobs/plan/limits.ts';
import { CrewError } from '../system/errors.ts';
import { jsonOrUndefined } from '../system/lines.ts';
import { oneLine } from '../system/text.ts';

// Arguments as models send them: null for an absent field, "true", one string for a list, a field of their own.

/** Ignoring one of these would give a task more rights, or another place, than its caller meant. */
const WEIGHTY =
  /read.?only|writ|sandbox|permi|approv|allow|deny|tool|mode$|own|scope|isolat|verif|dry|cwd|dir|folder|path|shell|network|edit|restrict|forbid|protect|exclu/i;

const isAbsent = (value: unknown): boolean => value === null || value === undefined || value === '';

const simplified = (name: string): string =>
  name
    .slice(0, 60)
    .toLowerCase()
    .replace(/[^a-z]/g, '');

const letters = (name: string): string => [...simplified(name)].sort().join('');

const refuse = (path: PropertyKey[], problem: string, next: string): CrewError =>
  new CrewError('bad_input', `\`${oneLine(path.join('.'), 60) || 'arguments'}\` ${problem}.`, next);

function checkUnknownField(path: PropertyKey[], name: string, known: string[]): void {
  const nearness = (field: string): number => distance(simplified(field), simplified(name));
  const near = known.find((field) => nearness(field) <= (field.length > 5 ? 2 : 1) || letters(field) === letters(name));
  if (near) throw refuse([...path, name], 'is not a field', `Did you mean \`${near}\`?`);
  if (WEIGHTY.test(name))
    throw refuse([...path, name], 'is not a field of this tool', `Its fields are: ${known.join(', ')}.`);
}

function tidyObject(schema: z.ZodObject, given: object, path: PropertyKey[]): object {
  const known = Object.keys(schema.shape);
  const entries = Object.entries(given).flatMap(([name, value]) => {
    if (isAbsent(value)) return [];
    const field = known.includes(name)
      ? name
      : known.find((one) => simplified(one) === simplified(name) && !(one in given));
    if (!field) checkUnknownField(path, name, known);
    const tidied = field && tidy(schema.shape[field], value, [...path, field]);
    return field && !(Array.isArray(tidied) && tidied.length === 0) ? [[field, tidied]] : [];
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
  throw refuse(path, problem, 'Correct it and call again.');
}
