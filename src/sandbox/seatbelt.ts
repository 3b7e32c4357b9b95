import { existsSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { wrapCommandWithSandboxMacOS } from '@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js';
import { realPath } from '../system/files.ts';
import { shellQuote } from '../system/text.ts';
import { type Confine, type Confinement, ENDS_ITS_GROUP } from './confinement.ts';
import { listeningPorts } from './listeners.ts';
import type { Rule } from './rules.ts';

// macOS has no mounts to give, so a rule only allows or denies. The profile, which denies by default, is
// sandbox-runtime's.

/** Where people's files are. The rest of the disk is the system and its applications. */
const PERSONAL = ['/Users', '/Volumes', '/private/tmp', '/private/var/tmp', '/private/var/root'];

/** The library's profile leaves the Keychain open. */
const KEYCHAIN = '(allow mach-lookup (global-name "com.apple.SecurityServer"))';
const AFTER_NETWORK = '; File read\n';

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
  const wrapped = wrapCommandWithSandboxMacOS({
    command: `cd ${shellQuote(cwd)} && TMPDIR=${shellQuote(temporary)} exec "$@"`,
    binShell: '/bin/sh',
    readConfig: {
      denyOnly: [],
      literalDenyOnly: [...PERSONAL, systemTemporary, realPath(homedir()), ...hidden],
      allowWithinDeny: ofSystemTools,
      literalAllowWithinDeny: [...paths('read', 'cache'), ...writable, ...standIns].filter((path) => existsSync(path)),
    },
    writeConfig: {
      allowOnly: ['/dev/null', '/dev/stdout', '/dev/stderr', '/dev/fd', '/dev/dtracehelper', ...ofSystemTools],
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
  if (!wrapped.includes(KEYCHAIN) || !wrapped.includes(AFTER_NETWORK))
    throw new Error('The Seatbelt profile has changed');
  const script = wrapped
    .replace(KEYCHAIN, '')
    .replace(AFTER_NETWORK, [...networkLines(network), AFTER_NETWORK].join('\n'));
  return [...ENDS_ITS_GROUP, '/bin/sh', '-c', `exec ${script} sh "$@"`, 'sh', ...argv];
};
