import { existsSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ownFolder } from '../system/owner.ts';
import type { Command } from '../system/processes.ts';
import { findProgram, searchFolders } from '../system/programs.ts';
import { throwAwayCaches } from './caches.ts';
import type { Rights } from './rights.ts';
import { withoutSecrets } from './secret-variables.ts';
import { existing, type PathRule, pathRules, type View } from './view.ts';

export type { View };

const isMac = process.platform === 'darwin';

/** Overlays take bubblewrap 0.10 and Linux 5.11. Known once the sandbox has been tried. */
const canOverlay = false;

/** A comment, so that a program that loads it as settings finds none. Git would not list a device such as /dev/null. */
function maskFile(): string {
  const file = join(ownFolder(), 'mask');
  if (!existsSync(file))
    writeFileSync(file, '# Hidden: it may hold secrets, and the task did not name it in `files`.\n');
  return file;
}

function mount({ path, access }: PathRule): string[] {
  if (access === 'read') return ['--ro-bind-try', path, path];
  if (access === 'write') return ['--bind', path, path];
  if (access === 'masked') return ['--ro-bind', maskFile(), path];
  if (access === 'scratch') return ['--overlay-src', path, '--tmp-overlay', path];
  return statSync(path).isDirectory() ? ['--tmpfs', path] : ['--dev-bind', '/dev/null', path];
}

function bubblewrap(rules: PathRule[], { rights }: View): string[] {
  return [
    findProgram('bwrap')?.file ?? 'bwrap',
    ...['--ro-bind', '/', '/', '--dev', '/dev', '--proc', '/proc'],
    ...rules.flatMap(mount),
    // Root would otherwise keep the capability to undo these mounts.
    ...['--unshare-all', '--cap-drop', 'ALL', '--die-with-parent', '--new-session'],
    ...(rights.allow.network ? ['--share-net'] : []),
    '--',
  ];
}

function sandboxExec(rules: PathRule[], { rights }: View, temporary: string): string[] {
  const rule = ({ path, access }: PathRule): string => {
    const under = `(subpath ${JSON.stringify(path)})`;
    if (access === 'hidden' || access === 'masked') return `(deny file-read-data file-write* ${under})`;
    return `(allow file-read-data ${under}) (${access === 'write' ? 'allow' : 'deny'} file-write* ${under})`;
  };
  const profile = [
    '(version 1) (allow default) (deny file-write* network* appleevent-send lsopen signal)',
    '(allow signal (target same-sandbox)) (deny mach-lookup (global-name "com.apple.SecurityServer"))',
    '(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|fd/|std)"))',
    '(allow network-bind network-inbound (local ip "localhost:*")) (allow network-outbound (remote ip "localhost:*"))',
    rights.allow.network ? '(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))' : '',
    ...[...rules, { path: temporary, access: 'write' as const }].map(rule),
  ];
  return ['/usr/bin/sandbox-exec', '-p', profile.join('\n')];
}

/** Our environment as a command may see it: no keys, and a PATH that finds node. */
export function commandEnvironment({ allow }: Rights): NodeJS.ProcessEnv {
  const { Path: _windowsSpelling, ...env } = withoutSecrets(process.env, allow);
  return { ...env, PATH: searchFolders().join(delimiter) };
}

/** `argv` as a command that runs in the sandbox: no keys, no network, private paths hidden. */
function confine(argv: string[], view: View): Command {
  const temporary = isMac ? ownFolder('tmp') : '/tmp';
  const caches = throwAwayCaches(canOverlay, temporary);
  const rules = pathRules(view, caches.overlaid);
  const [file = '', ...args] = isMac ? sandboxExec(rules, view, temporary) : bubblewrap(rules, view);
  // A proxy is out of reach, and would take the requests that a test sends to its own server.
  const inherited = Object.entries(commandEnvironment(view.rights)).filter(
    ([name]) => view.rights.allow.network || !/^(https?|all)_proxy$/i.test(name),
  );
  // Version managers put links on the PATH that live in the hidden /run or /tmp.
  const PATH = searchFolders()
    .flatMap((path) => (/^\/(run|tmp)\//.test(path) ? existing([path]) : path))
    .join(delimiter);
  const env = { ...Object.fromEntries(inherited), ...caches.variables, PATH, TMPDIR: temporary };
  return { file, args: [...args, ...argv], cwd: view.folder, env };
}

/** Where there is no sandbox, the command runs bare, but still without keys. */
export function confineIf(sandboxed: boolean, argv: string[], view: View): Command {
  if (sandboxed) return confine(argv, view);
  const [file = '', ...args] = argv;
  return { file, args, cwd: view.folder, env: commandEnvironment(view.rights) };
}
