import { existsSync, statSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { wrapCommandWithSandboxMacOS } from '@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js';
import { realPath } from '../system/files.ts';
import { shellQuote } from '../system/text.ts';
import { type Confine, type Confinement, ENDS_ITS_GROUP } from './confinement.ts';
import { listeningPorts } from './listeners.ts';
import type { Rule } from './rules.ts';
import { gitStandIns } from './stand-ins.ts';

// macOS has no mounts to give, so a rule only allows or denies. The profile, which denies by default, is
// sandbox-runtime's.

/** Where people's files are. The rest of the disk is the system and its applications. */
const PERSONAL = ['/Users', '/Volumes', '/private/tmp', '/private/var/tmp', '/private/var/root'];

/** The library's profile leaves the Keychain open. */
const KEYCHAIN = '(allow mach-lookup (global-name "com.apple.SecurityServer"))';
const AFTER_NETWORK = '; File read\n';
const SANDBOX_EXEC = '/usr/bin/sandbox-exec';

/** Java ignores TMPDIR, and its IPv6 sockets do not count as loopback. */
const forJava = (temporary: string): string =>
  `JAVA_TOOL_OPTIONS=${shellQuote(`-Djava.net.preferIPv4Stack=true -Djava.io.tmpdir=${temporary}`)}" $JAVA_TOOL_OPTIONS"`;

function networkLines(network: Confinement['network']): string[] {
  if (network === true) return ['(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))'];
  // A test must reach the servers that it starts, and loopback is shared. So those that already run are closed.
  return [...new Set(listeningPorts())]
    .filter((port) => !network?.ports.includes(port))
    .map((port) => `(deny network-outbound (remote ip "localhost:${port}"))`);
}

export const seatbelt: Confine = (argv, { rules, cwd, temporary, network }) => {
  const paths = (...kinds: Rule['access'][]): string[] =>
    rules.filter(({ access }) => kinds.includes(access)).map(({ path }) => path);
  const writable = [...paths('write'), ...paths('scratch').map((path) => `${path}/tmp`), temporary];
  const isInWritable = (path: string): boolean => writable.some((folder) => path.startsWith(`${folder}/`));
  const hidden = paths('empty', 'replaced');
  // The stand-ins themselves show, for the tools that a variable can point at one.
  const standIns = rules.flatMap((rule) => (rule.access === 'replaced' ? [rule.source] : []));
  const systemTemporary = realPath(tmpdir());
  // mktemp and Apple's tool shims write there, whatever TMPDIR says.
  const ofSystemTools = ['tmp.*', 'xcrun_db*']
    .flatMap((name) => [name, `${name}/**`])
    .map((name) => `${systemTemporary}/${name}`);
  // A rule holds for where a path leads, and a dotfile is often a link into a repo of them.
  const readable = [...paths('read', 'cache'), ...writable, ...standIns, gitStandIns()]
    .filter((path) => existsSync(path))
    .flatMap((path) => [path, realPath(path)]);
  const wrapped = wrapCommandWithSandboxMacOS({
    command: `cd ${shellQuote(cwd)} && TMPDIR=${shellQuote(temporary)} ${forJava(temporary)} exec "$@"`,
    binShell: '/bin/sh',
    readConfig: {
      denyOnly: [],
      literalDenyOnly: [...PERSONAL, systemTemporary, realPath(homedir()), ...hidden],
      allowWithinDeny: ofSystemTools,
      literalAllowWithinDeny: readable,
    },
    writeConfig: {
      allowOnly: ['/dev/null', '/dev/stdout', '/dev/stderr', '/dev/fd', '/dev/dtracehelper', ...ofSystemTools],
      // This only drops the library's own denials, which start at our process's folder, wherever that is.
      allowByDefault: true,
      literalAllowOnly: writable,
      denyWithinAllow: [],
      literalDenyWithinAllow: [...paths('read'), ...hidden].filter(isInWritable),
    },
    needsNetworkRestriction: true,
    allowLocalBinding: true,
    allowUnixSockets: writable,
    allowPty: true,
    allowMachLookup: ['com.apple.FSEvents'],
    // Without the service that this opens, Go and Apple's own tools trust no certificate.
    enableWeakerNetworkIsolation: network !== undefined,
  });
  if (![KEYCHAIN, AFTER_NETWORK, SANDBOX_EXEC].every((part) => wrapped.includes(part)))
    throw new Error('The Seatbelt profile has changed');
  const added = [
    ...networkLines(network),
    // Connecting is no read, so hiding a socket's path does not close it.
    ...hidden
      .filter((path) => isInWritable(path) && statSync(path, { throwIfNoEntry: false })?.isSocket())
      .map((path) => `(deny network-outbound (remote unix-socket (subpath ${JSON.stringify(path)})))`),
  ];
  const script = wrapped
    // Before it the library sets variables, from our environment and not the command's.
    .slice(wrapped.indexOf(SANDBOX_EXEC))
    .replace(KEYCHAIN, '')
    // The profile stands in single quotes.
    .replace(AFTER_NETWORK, () => [...added, AFTER_NETWORK].join('\n').replaceAll("'", `'\\''`));
  return [...ENDS_ITS_GROUP, '/bin/sh', '-c', `exec ${script} sh "$@"`, 'sh', ...argv];
};
