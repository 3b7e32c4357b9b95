import { accessSync, constants, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SETTINGS_NAMES } from '../../sandbox/private-paths.ts';
import { confineIf, type View } from '../../sandbox/sandbox.ts';
import { isInside, writeAtomic } from '../../system/files.ts';
import { findProgram } from '../../system/programs.ts';
import { shellQuote } from '../../system/text.ts';
import type { ConversationSetup } from '../agent.ts';
import { usesProjectSettings } from '../process/cli.ts';

// What holds Gemini to its rights: a policy that outranks the user's and the repo's, and a `bash` that is sandboxed.

type Rule = Record<string, string | number | boolean | string[]>;

const READ_TOOLS = ['read_file', 'list_directory', 'glob', 'grep_search', 'google_web_search'];
const EDIT_TOOLS = ['write_file', 'replace'];

/** A path as it appears in a tool's JSON arguments, as a regular expression. */
const asPattern = (path: string): string =>
  JSON.stringify(path)
    .slice(1, -1)
    .replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/**
 * Every edit is put to crewmesh, which sees its real path. Gemini skips that question for an edit that it first has to
 * repair, so the plain cases are also denied here. A tool that is denied by its arguments stays on offer: that is how
 * the write of a read-only job is seen and reported.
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
  const patterns = rights.write ? closed : ['.'];
  return [
    { toolName: EDIT_TOOLS, decision: 'ask_user', priority: 910 },
    ...patterns.map((argsPattern) => ({ toolName: EDIT_TOOLS, argsPattern, decision: 'deny', priority: 920 })),
  ];
}

export function writePolicy(file: string, setup: ConversationSetup, has: { shell: boolean; servers: boolean }): void {
  const allow = (rule: Rule): Rule => ({ ...rule, decision: 'allow', priority: 910 });
  const shell = { toolName: 'run_shell_command', allowRedirection: true, allowCommandSubstitution: true };
  const rules = [
    { toolName: '*', decision: 'deny', priority: 900 },
    allow({ toolName: READ_TOOLS }),
    ...editRules(setup),
    ...(has.shell ? [allow(shell)] : []),
    ...(setup.rights.allow.network ? [allow({ toolName: 'web_fetch' })] : []),
    ...(usesProjectSettings(setup.profile) ? [allow({ toolName: 'activate_skill' })] : []),
    // A flag picks the servers. Under ACP a rule that names one never matches.
    ...(has.servers ? [allow({ toolName: 'mcp_*' })] : []),
  ];
  // JSON's strings, numbers and lists are TOML's too.
  const lines = rules.flatMap((rule) => [
    '[[rule]]',
    ...Object.entries(rule).map(([key, value]) => `${key} = ${JSON.stringify(value)}`),
  ]);
  writeFileSync(file, `${lines.join('\n')}\n`, { mode: 0o600 });
}

/**
 * Gemini looks for `bash` on its PATH, so this one, in a folder that comes first, puts each command in the sandbox.
 * Where there is none, it still withholds the keys.
 */
export function writeBashWrapper(folder: string, view: View, sandboxed: boolean): void {
  const bash = findProgram('bash')?.file ?? '/bin/bash';
  const { file, args, env = {} } = confineIf(sandboxed, [bash], view);
  const variables = Object.entries(env)
    .filter(([name]) => /^[A-Za-z_]\w*$/.test(name))
    // A key that the user allowed is passed on by name, so that it is never written down.
    .map(([name, value = '']) =>
      view.rights.allow.env.includes(name) ? `${name}="$${name}"` : shellQuote(`${name}=${value}`),
    );
  const script = [
    '#!/bin/sh',
    "# A script's own path comes first only where a version manager's shim is starting Gemini itself.",
    `case $1 in /*) exec ${shellQuote(bash)} "$@";; esac`,
    `exec /usr/bin/env -i PAGER=cat ${variables.join(' ')} ${[file, ...args].map(shellQuote).join(' ')} "$@"`,
  ];
  const wrapper = join(folder, 'bash');
  writeAtomic(wrapper, `${script.join('\n')}\n`, 0o700);
  // On a disk that runs no programs, the search would go on to the real bash in silence.
  accessSync(wrapper, constants.X_OK);
}
