import {
  findNodeAtLocation,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from 'jsonc-parser';
import type * as z from 'zod';
import { CrewError } from '../system/errors.ts';
import { oneLine } from '../system/text.ts';
import { type Problem, schemaProblem } from './problems.ts';
import type { configSchema } from './schema.ts';

/** A config file as written, before defaults. */
export type ConfigFile = z.input<typeof configSchema>;

export interface Source {
  path: string;
  text: string;
}

const SYNTAX = { allowTrailingComma: true, allowEmptyContent: true };

function errorAt({ path, text }: Source, offset: number, cause: string): CrewError {
  const line = text.slice(0, offset).split(/\r\n?|\n/).length;
  return new CrewError(
    'bad_config',
    `${path}, line ${line}: ${cause.replace(/(?<!\?)$/, '.')}`,
    'Correct it and try again.',
  );
}

/** Points at the setting, or for one that is missing, at what should hold it. */
export function configError(source: Source, { path, cause }: Problem): CrewError {
  const tree = parseTree(source.text, [], SYNTAX);
  const nodes = path.map((_, at) => tree && findNodeAtLocation(tree, path.slice(0, at + 1)));
  const setting = oneLine(path.join('.'), 200) || 'the whole file';
  return errorAt(source, nodes.findLast(Boolean)?.offset ?? 0, `${setting}: ${cause}`);
}

function syntaxError(source: Source, { error, offset, length }: ParseError): CrewError {
  const token = source.text.slice(offset, offset + length);
  if (/^['‘’“”]/.test(token)) return errorAt(source, offset, 'JSON needs straight double quotes (")');
  const words = printParseErrorCode(error).replace(/(?<=.)[A-Z]/g, ' $&');
  return errorAt(source, offset, `not valid JSON (${words.toLowerCase()})`);
}

/** JSON lets the later of two equal keys win in silence. */
function repeatedKey({ type, children = [] }: Node): Node | undefined {
  const seen = new Set<string>();
  for (const child of children) {
    const key = type === 'object' ? child.children?.[0] : undefined;
    if (key && seen.has(key.value)) return key;
    seen.add(key?.value);
    const inner = repeatedKey(child);
    if (inner) return inner;
  }
  return undefined;
}

/** Takes JSON with comments and trailing commas. An error names the file, the line and the cause. */
export function parseSavedJson(source: Source): unknown {
  const errors: ParseError[] = [];
  const tree = parseTree(source.text, errors, SYNTAX);
  if (errors[0]) throw syntaxError(source, errors[0]);
  if (!tree) return {};
  const repeated = repeatedKey(tree);
  if (repeated) throw errorAt(source, repeated.offset, `"${oneLine(repeated.value)}" is set twice`);
  return getNodeValue(tree);
}

export function parseConfig(path: string, text: string): ConfigFile {
  const source = { path, text };
  const written = parseSavedJson(source);
  const problem = schemaProblem(written);
  if (problem) throw configError(source, problem);
  return written as ConfigFile;
}
