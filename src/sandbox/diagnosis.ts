import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, relative, resolve } from 'node:path';
import { isInside, realPath, repoTop } from '../system/files.ts';
import { shellQuote } from '../system/text.ts';
import { withheldVariables } from './environment.ts';
import { listeningPorts } from './listeners.ts';
import { placeOf } from './locate.ts';
import { isSettingsPath, privatePathTest } from './private-paths.ts';
import { isShown } from './rules.ts';
import type { Sandbox } from './sandbox.ts';
import { isTooWide, moved, seenTop, type View } from './view.ts';

// Blame ends a job's retries, so words alone are not enough: wherever it can, a rule also checks on this machine that
// the command would have fared better outside.

export interface Blame {
  /** Completes "The sandbox failed it: …". */
  cause: string;
  /** The `crewmesh allow` line. */
  mend: string;
}

type Rule = (line: string, view: View, sandbox: Sandbox) => Blame | undefined;

/** A test's title, an assertion or a quoted line of source may mention an error that never happened. */
const ONLY_MENTIONS = /^\s*(✓|✔|√|ok \d|PASS|# Subtest|>?\s*\d+\s*[|│])|\bPASSED\b|\bassert|\bexpect(ed)?\b/i;

const NO_ROUTE =
  /getaddrinfo (EAI_AGAIN|ENOTFOUND) \S|connect ENETUNREACH|Temporary failure in name resolution|Could(n't| not) resolve (host|proxy)|Network is unreachable|dial tcp: lookup \S|UnknownHostException: \S|nodename nor servname|failed to lookup address|network (was|connectivity is) disabled/i;
/** Names that resolve nowhere, in the sandbox or out of it. */
const NO_SUCH_HOST = /\w\.(invalid|test|example)(?![\w.])|(EAI_AGAIN|ENOTFOUND) (undefined|null)\b/;

const NAMED_HOST =
  /(?:EAI_AGAIN|ENOTFOUND|resolve host:?|lookup|UnknownHostException:|host=|host name|https?:\/\/) ?['"]?((?:[a-z\d-]+\.)+[a-z]{2,})\b/i;

const needsHost = (host: string): Blame => ({
  cause: `it needs ${host}`,
  mend: `crewmesh allow host ${shellQuote(host)}`,
});

const network: Rule = (line, { rights }) => {
  if (rights.allow.network || !NO_ROUTE.test(line) || NO_SUCH_HOST.test(line)) return undefined;
  const host = NAMED_HOST.exec(line)?.[1]?.toLowerCase();
  // A program that looks up a host that is allowed does not use the proxy.
  if (host && !rights.allow.host?.includes(host)) return needsHost(host);
  return { cause: 'it needs the network', mend: 'crewmesh allow network' };
};

const refusedHost: Rule = (line, _view, sandbox) => {
  const refused = /\b403\b|tunnel|sandbox does not allow/i.test(line) ? (sandbox.openings?.refused ?? []) : [];
  const host =
    refused.findLast((name) => line.includes(name)) ?? (/tunnel|proxy/i.test(line) ? refused.at(-1) : undefined);
  return host && !NO_SUCH_HOST.test(host) ? needsHost(host) : undefined;
};

const localServer: Rule = (line, { rights: { allow } }) => {
  if (allow.network || !/refused|EPERM|not permitted|(failed to|could not|can't|couldn't) connect/i.test(line))
    return undefined;
  const port = Number(/(?:localhost|127\.0\.0\.1|::1)(?:[\]"')]*:|.{0,24}?\bport[ =]|', )(\d{2,5})\b/.exec(line)?.[1]);
  if (allow.port?.includes(port) || !listeningPorts().includes(port)) return undefined;
  const mend = port < 1024 ? 'crewmesh allow network' : `crewmesh allow port ${port}`;
  return { cause: `it needs the server on this machine's port ${port}`, mend };
};

/** The absolute paths in a line, quoted or bare. */
const pathsIn = (line: string): string[] =>
  [...line.matchAll(/['"‘`](\/[^'"’`]+)['"’`]|(?:^|\s|unix:\/\/)(\/[^\s:'",]+)/g)].map(
    ([, quoted, bare]) => quoted ?? bare ?? '',
  );

function allowWrite(cause: string, path: string, { rights }: View): Blame | undefined {
  const isPrivate = privatePathTest()(path);
  if (!rights.write || isPrivate || rights.allow.write.some((allowed) => isInside(allowed, path))) return undefined;
  return { cause, mend: `crewmesh allow write ${shellQuote(path)}` };
}

const localSocket: Rule = (line, view) => {
  if (
    !/connect/i.test(line) ||
    !/ENOENT|No such file|refused|EPERM|not permitted|cannot connect|can't connect/i.test(line)
  )
    return undefined;
  const socket = pathsIn(line)
    .map((path) => path.replace(/\.$/, ''))
    .find((path) => existsSync(path) && statSync(path).isSocket());
  return socket ? allowWrite(`it needs the socket ${socket}`, realPath(socket), view) : undefined;
};

const withheldVariable: Rule = (line, { rights }) => {
  if (!/missing|not (set|defined|found|provided)|unset|undefined|required|must be|KeyError|unbound|empty/i.test(line)) {
    return undefined;
  }
  const named = line.match(/\b[A-Z][A-Z0-9_]{2,}\b/g)?.filter((word) => process.env[word]);
  const name = named?.find((word) => withheldVariables(rights.allow).includes(word));
  return name ? { cause: `it needs the variable ${name}`, mend: `crewmesh allow env ${name}` } : undefined;
};

/** The folder written in, or else the path's first missing part, but none that holds home or the project. */
function folderFor(path: string, project: string): string {
  const parent = dirname(path);
  if (!existsSync(parent)) return folderFor(parent, project);
  return isInside(parent, homedir()) || isInside(parent, project) ? path : parent;
}

const writeOutside: Rule = (line, view) => {
  // Seatbelt has one wording for every refusal.
  const refusal = process.platform === 'darwin' ? /EPERM|Operation not permitted/i : /EROFS|Read-only file system/i;
  if (!refusal.test(line)) return undefined;
  // A program names itself first and the path that it could not write last.
  const path = pathsIn(line.replace(/^\S+: /, '')).at(-1);
  if (!path || isInside(view.folder, path) || isSettingsPath(path)) return undefined;
  const place = folderFor(path, view.folder);
  const blame = allowWrite(`it writes to ${path}`, place, view);
  if (!blame || existsSync(place)) return blame;
  // Only what exists can be mounted.
  const make = place !== path || /mkdir|directory/.test(line) ? 'mkdir' : 'touch';
  return { ...blame, mend: `${make} ${shellQuote(place)} && ${blame.mend}` };
};

const MISSING =
  /ENOENT|EPERM|No such file|not permitted|not found|not exist|(cannot|can't|could not|couldn't|unable to|failed to) (find|open|read|load|resolve)/i;

/** Every word and quoted text in a line that could be a path. */
const wordsIn = (line: string): string[] => [
  ...[...line.matchAll(/['"‘`]([^'"’`]+)['"’`]/g)].map(([, quoted = '']) => quoted),
  ...line.split(/[\s'"‘’`:,()]+/).filter((word) => /[./]\w/.test(word)),
];

const hiddenPath: Rule = (line, view, sandbox) => {
  if (!MISSING.test(line)) return undefined;
  const top = seenTop(view);
  const project = view.copy?.project ?? top;
  const mend = (path: string): string => `crewmesh allow read ${shellQuote(path)}`;
  for (const seen of wordsIn(line).map((word) => resolve(view.folder, word))) {
    if (!existsSync(moved(seen, top, project))) continue;
    const path = realPath(moved(seen, top, project));
    if (isTooWide(path) || privatePathTest()(path) || /^\/(proc|dev)\b/.test(path)) continue;
    if (isInside(project, path)) {
      const entry = isInside(top, seen) ? sandbox.ofProject.find((other) => isInside(other.path, path)) : undefined;
      // A copy may have a file of the job's own under that name.
      if (entry?.why !== 'ignored' || (view.copy && existsSync(placeOf(view, seen)))) continue;
      return { cause: `it needs ${relative(project, path)}, which git ignores`, mend: mend(entry.path) };
    }
    if (isInside(path, project) || isShown(sandbox.rules(), path)) continue;
    const other = repoTop(statSync(path).isDirectory() ? path : dirname(path));
    return {
      cause: `it needs ${path}, which is outside the project`,
      mend: mend(other && !isTooWide(other) ? other : path),
    };
  }
  return undefined;
};

const RULES = [localSocket, localServer, network, refusedHost, withheldVariable, hiddenPath, writeOutside];
/** A tool that only warns of a variable or a cache goes on without it. But pip names a missing network in no other way. */
const RULES_FOR_WARNINGS = [network];

/** Whether the sandbox, and not the code, is what failed a command with this output. */
export function blameSandbox(output: string, sandbox: Sandbox): Blame | undefined {
  // A NUL cannot be part of a path.
  for (const line of output.split(/[\n\0]/)) {
    if (line.length > 2000 || ONLY_MENTIONS.test(line)) continue;
    for (const rule of /warn|skipp/i.test(line) ? RULES_FOR_WARNINGS : RULES) {
      const blame = rule(line, sandbox.view, sandbox);
      if (blame) return blame;
    }
  }
  return undefined;
}

/** These name no address, so a test's own server may as well be what is down. */
const NO_CONNECTION = /fetch failed|Connection refused/i;

/** A warning for an output that the sandbox may have caused, though it cannot be blamed. */
export const doubtSandbox = (output: string, { rights }: View): string | undefined =>
  !rights.allow.network && NO_CONNECTION.test(output)
    ? "The sandbox reaches neither the network nor this machine's servers. If that is the cause, leave the code as it is: the user can run `crewmesh allow port N` or `crewmesh allow host NAME`."
    : undefined;
