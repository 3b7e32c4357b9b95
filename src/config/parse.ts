import { findNodeAtLocation, type ParseError, parse, parseTree, printParseErrorCode } from 'jsonc-parser';
import type * as z from 'zod';
import { CrewError } from '../system/errors.ts';
import { configSchema } from './schema.ts';

/** A config file as written, before defaults. */
export type ConfigFile = z.input<typeof configSchema>;

const lineAt = (text: string, offset: number): number => text.slice(0, offset).split('\n').length;

/** Takes JSON with comments and trailing commas. An error names the file, the line and the cause. */
export function parseConfig(path: string, text: string): ConfigFile {
  const refuse = (offset: number, cause: string): CrewError =>
    new CrewError('bad_config', `${path}, line ${lineAt(text, offset)}: ${cause}.`, 'Correct it and try again.');

  const errors: ParseError[] = [];
  const written: unknown = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? {};
  if (errors[0]) throw refuse(errors[0].offset, printParseErrorCode(errors[0].error));

  const issue = configSchema.safeParse(written).error?.issues[0];
  if (!issue) return written as ConfigFile;
  const tree = parseTree(text);
  const node = tree && findNodeAtLocation(tree, issue.path as (string | number)[]);
  throw refuse(node?.offset ?? 0, `${issue.path.join('.')}: ${issue.message}`);
}
