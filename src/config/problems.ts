import { closest, distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { isSecret } from '../system/secrets.ts';
import { head, someOf, spelledOut } from '../system/text.ts';
import { type Config, configSchema } from './schema.ts';

// What is wrong with a config, in words. No message repeats a value that could be a key.

export interface Problem {
  path: (string | number)[];
  cause: string;
}

function suggest(wrong: string, known: string[]): string {
  if (known.length === 0) return 'there are none';
  const simplify = (name: string): string => name.slice(0, 64).toLowerCase().replace(/[-_]/g, '');
  const simple = known.map(simplify);
  const near = closest(simplify(wrong), simple);
  const isNear = distance(simplify(wrong), near) <= Math.max(2, near.length / 3);
  return isNear ? `did you mean "${known[simple.indexOf(near)]}"?` : `there are: ${someOf(known, 20)}`;
}

const valueAt = (written: unknown, path: PropertyKey[]): unknown =>
  path.reduce((value, key) => (value as Record<PropertyKey, unknown> | undefined)?.[key], written);

/** Which member of the worker union a value was meant to be. */
const branchOf = (worker: unknown): number => (valueAt(worker, ['agent']) === undefined ? 0 : 1);

function keysAllowedAt(schema: z.core.$ZodType, written: unknown, path: PropertyKey[]): string[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) {
    return keysAllowedAt(schema.unwrap(), written, path);
  }
  if (schema instanceof z.ZodUnion) return keysAllowedAt(schema.options[branchOf(written)] ?? schema, written, path);
  const [key, ...rest] = path;
  if (key === undefined) return Object.keys((schema as z.ZodObject).shape);
  const inner = schema instanceof z.ZodRecord ? schema.valueType : (schema as z.ZodObject).shape[key as string];
  return keysAllowedAt(inner, valueAt(written, [key]), rest);
}

function unknownKey(key: string, known: string[]): string {
  const advice = suggest(key, known);
  const isKey = /^api[-_]?key$/i.test(key) || (isSecret(key, '') && !advice.startsWith('did'));
  return isKey
    ? "a key does not belong in a file: put it in a variable, and name that in the provider's `apiKeyEnv`"
    : `is not a setting; ${advice}`;
}

function explain(issues: z.core.$ZodIssue[], written: unknown, outer: PropertyKey[]): Problem {
  // A misspelt key also leaves the right one missing, and only the former tells the cause.
  const issue = (issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0]) as z.core.$ZodIssue;
  const path = [...outer, ...issue.path] as Problem['path'];
  const value = valueAt(written, path);
  if (issue.code === 'invalid_union' && path.length === 2 && path[0] === 'workers') {
    return explain(issue.errors[branchOf(value)] ?? [], written, path);
  }
  if (issue.code === 'unrecognized_keys') {
    const [key = ''] = issue.keys;
    return { path: [...path, key], cause: unknownKey(key, keysAllowedAt(configSchema, written, path)) };
  }
  if (issue.code === 'invalid_key') return { path, cause: `the name ${issue.issues[0]?.message}` };
  return { path, cause: value === undefined ? 'is missing' : issue.message.replace(/^Invalid input: /, '') };
}

export function schemaProblem(written: unknown): Problem | undefined {
  const version = valueAt(written, ['version']);
  if (typeof version === 'number' && version > 1) {
    return { path: ['version'], cause: `${version} is for a newer crewmesh, so update crewmesh` };
  }
  const { error } = configSchema.safeParse(written);
  return error && explain(error.issues, written, []);
}

/** Takes the merged config, since a project's workers may use the user's providers. */
export function brokenReference({ providers, workers, defaultWorker }: Config): Problem | undefined {
  const unknown = (path: string[], name: string | undefined, kind: string, known: object): Problem | undefined =>
    name === undefined || Object.hasOwn(known, name)
      ? undefined
      : { path, cause: `no ${kind} is called "${spelledOut(head(name, 48))}"; ${suggest(name, Object.keys(known))}` };

  const brokenChain = (name: string, link: 'fallback' | 'escalate'): Problem | undefined => {
    const path = ['workers', name, link];
    const chain = new Set([name]);
    let next = workers[name]?.[link];
    const problem = unknown(path, next, 'worker', workers);
    for (; next !== undefined && !chain.has(next); next = workers[next]?.[link]) chain.add(next);
    return next === name ? { path, cause: `goes round in a circle: ${[...chain, name].join(' -> ')}` } : problem;
  };

  for (const [name, worker] of Object.entries(workers)) {
    const named = 'provider' in worker ? [worker.provider].flat() : [];
    const problem =
      named.map((each) => unknown(['workers', name, 'provider'], each, 'provider', providers)).find(Boolean) ??
      brokenChain(name, 'fallback') ??
      brokenChain(name, 'escalate');
    if (problem) return problem;
  }
  return unknown(['defaultWorker'], defaultWorker, 'worker', workers);
}
