import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SETTINGS_NAMES } from '../../sandbox/private-paths.ts';
import { isInside } from '../../system/files.ts';
import { escapeRegExp } from '../../system/text.ts';
import type { ConversationSetup } from '../agent.ts';
import { usesProjectSettings } from '../process/cli.ts';
import { userDenials } from './user-policy.ts';

// A policy that outranks the user's and the repo's. It decides which tools Gemini offers, and which it asks us about.

type Rule = Record<string, string | number | boolean | string[]>;

const EDIT_TOOLS = ['write_file', 'replace'];

/** A path as it appears in a tool's JSON arguments, as a regular expression. */
const asPattern = (path: string): string => escapeRegExp(JSON.stringify(path).slice(1, -1));

/**
 * Every edit is put to crewmesh, which sees its real path. Gemini skips that question for an edit that it first has to
 * repair, so the plain cases are also denied here.
 */
function editRules({ folder, rights }: ConversationSetup): Rule[] {
  const elsewhere = rights.directories.filter((path) => !isInside(folder, path) && !isInside(path, folder));
  const settings = `[/\\\\"](${SETTINGS_NAMES.map(asPattern).join('|')})[/\\\\"]`;
  const closed = [
    '"file_path":"[^"]*\\.\\.[/\\\\]',
    `"file_path":"${asPattern(folder)}[^"]*${settings}`,
    `"file_path":${settings}`,
    ...elsewhere.map((path) => `"file_path":"${asPattern(path)}[/\\\\]`),
  ];
  return [
    { toolName: EDIT_TOOLS, decision: 'ask_user', priority: 910 },
    ...closed.map((argsPattern) => ({ toolName: EDIT_TOOLS, argsPattern, decision: 'deny', priority: 920 })),
  ];
}

/** JSON's strings, numbers and lists are TOML's too. */
const asToml = (rules: object[]): string =>
  rules
    .flatMap((rule) => [
      '[[rule]]\n',
      ...Object.entries(rule).map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`),
    ])
    .join('');

/** Gives the files that it wrote in `folder`. */
export async function writePolicies(
  folder: string,
  setup: ConversationSetup,
  has: { shell: boolean; servers: boolean },
): Promise<string[]> {
  const allow = (rule: Rule): Rule => ({ ...rule, decision: 'allow', priority: 910 });
  const ask = (toolName: string[]): Rule => ({ toolName, decision: 'ask_user', priority: 910 });
  // It would run on after the turn, and in a shared process nobody could tell whose it is.
  const background = {
    toolName: 'run_shell_command',
    argsPattern: '"is_background":true',
    decision: 'deny',
    priority: 920,
  };
  const rules = [
    { toolName: '*', decision: 'deny', priority: 900 },
    allow({ toolName: ['list_directory', 'glob', 'google_web_search'] }),
    ask(['read_file', 'grep_search']),
    ...(setup.rights.write ? editRules(setup) : []),
    ...(has.shell ? [ask(['run_shell_command']), background] : []),
    ...(setup.rights.allow.network ? [allow({ toolName: 'web_fetch' })] : []),
    ...(usesProjectSettings(setup.profile) ? [allow({ toolName: 'activate_skill' })] : []),
    // A flag picks the servers. Under ACP a rule that names one never matches.
    ...(has.servers ? [allow({ toolName: 'mcp_*' })] : []),
  ];
  const denials = (await userDenials()).map((rule) => ({ ...rule, priority: 930 }));
  // A file with one bad rule may be passed over whole, so the user's rules do not share ours.
  return Object.entries({ 'policy.toml': rules, 'denials.toml': denials }).flatMap(([name, listed]) => {
    if (listed.length === 0) return [];
    writeFileSync(join(folder, name), asToml(listed), { mode: 0o600 });
    return join(folder, name);
  });
}
