import { join } from 'node:path';
import * as z from 'zod';
import type { DenyRules } from '../../sandbox/rights.ts';
import { CrewError, messageOf } from '../../system/errors.ts';
import { listFolder, orNothing, readSavedText } from '../../system/files.ts';
import { userFile } from './settings.ts';

// The rules that a user has given their own Gemini CLI.

const names = z.union([z.string(), z.array(z.string())]);
const ruleSchema = z.object({
  toolName: names,
  decision: z.string(),
  priority: z.number().default(0),
  argsPattern: z.string().optional(),
  commandPrefix: names.optional(),
  commandRegex: z.string().optional(),
  mcpName: z.string().optional(),
  subagent: z.string().optional(),
  modes: z.array(z.string()).optional(),
});

type UserRule = z.output<typeof ruleSchema>;

/** Those that hold for Gemini's own tools in its usual mode. */
async function rulesIn(folder: string): Promise<UserRule[]> {
  const files = listFolder(folder).flatMap((name) => (name.endsWith('.toml') ? join(folder, name) : []));
  if (files.length === 0) return [];
  const { getStaticTOMLValue, parseTOML } = await import('toml-eslint-parser');
  const listed = files.flatMap((file): unknown => {
    const text = readSavedText(file) ?? '';
    try {
      return (getStaticTOMLValue(parseTOML(text)) as { rule?: unknown }).rule ?? [];
    } catch (error) {
      throw new CrewError(
        'bad_config',
        `${file} is not valid TOML (${messageOf(error)}).`,
        'Correct it and try again.',
      );
    }
  });
  return listed
    .flatMap((rule) => ruleSchema.safeParse(rule).data ?? [])
    .filter(({ mcpName, subagent, modes }) => !mcpName && !subagent && (!modes?.length || modes.includes('default')));
}

/** The user's denials of particular files and commands. One of a whole tool is often only a default that others lift. */
export const userDenials = async (): Promise<UserRule[]> =>
  (await rulesIn(userFile('policies'))).filter(
    (rule) => rule.decision === 'deny' && (rule.argsPattern || rule.commandPrefix || rule.commandRegex),
  );

/** What the user's own Gemini CLI, working in `project`, would refuse to read. */
export async function readDenials(project: string): Promise<DenyRules> {
  const patterns = readSavedText(join(project, '.geminiignore'))?.split(/\r\n?|\n/);
  // The user's rules outrank the project's.
  const tiers = await Promise.all([userFile('policies'), join(project, '.gemini', 'policies')].map(rulesIn));
  const rules = tiers
    .flatMap((tier) => tier.toSorted((a, b) => b.priority - a.priority))
    .filter(({ toolName }) => [toolName].flat().some((name) => name === 'read_file' || name === '*'))
    .filter(({ commandPrefix, commandRegex }) => !commandPrefix && !commandRegex)
    .flatMap(({ argsPattern = '', decision }) => {
      // Gemini's patterns are RE2's, which may open with a flag.
      const [, flags, source = ''] = /^(?:\(\?(i)\))?(.*)/s.exec(argsPattern) ?? [];
      return orNothing(() => new RegExp(source, flags)) ? [{ source, flags, denies: decision === 'deny' }] : [];
    });
  return {
    lists: patterns ? [{ folder: project, patterns }] : [],
    policy: rules.some(({ denies }) => denies) ? { folder: project, rules } : undefined,
  };
}
