import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname } from 'node:path';
import { isInside, readText, realPath } from '../system/files.ts';
import { shellQuote } from '../system/text.ts';
import { commandEnvironment } from './environment.ts';
import { isSettingsPath, privatePathTest } from './private-paths.ts';
import type { View } from './view.ts';

// Blame ends a job's retries, so words alone are not enough: wherever it can, a rule also checks on this machine that
// the command would have fared better outside.

export interface Blame {
  /** Completes "The sandbox failed it: …". */
  cause: string;
  /** The `crewmesh allow` line. */
  mend: string;
}

type Rule = (line: string, view: View) => Blame | undefined;

/** A test's title, an assertion or a quoted line of source may mention an error that never happened. */
const ONLY_MENTIONS = /^\s*(✓|✔|√|ok \d|PASS|# Subtest|>?\s*\d+\s*[|│])|\bPASSED\b|\bassert|\bexpect(ed)?\b/i;

const NO_ROUTE =
  /getaddrinfo (EAI_AGAIN|ENOTFOUND) \S|connect ENETUNREACH|Temporary failure in name resolution|Could(n't| not) resolve (host|proxy)|Network is unreachable|dial tcp: lookup \S|UnknownHostException: \S|nodename nor servname/i;
/** Names that resolve nowhere, in the sandbox or out of it. */
const NO_SUCH_HOST = /\w\.(invalid|test|example)(?![\w.])|(EAI_AGAIN|ENOTFOUND) (undefined|null)\b/;

const network: Rule = (line, { rights }) =>
  !rights.allow.network && NO_ROUTE.test(line) && !NO_SUCH_HOST.test(line)
    ? { cause: 'it needs the network', mend: 'crewmesh allow network' }
    : undefined;

function isListening(port: string): boolean {
  const hex = Number(port).toString(16).toUpperCase().padStart(4, '0');
  const listener = new RegExp(`:${hex} 0+:0000 0A `);
  return ['tcp', 'tcp6'].some((table) => listener.test(readText(`/proc/net/${table}`) ?? ''));
}

const localServer: Rule = (line, { rights }) => {
  if (rights.allow.network || !/refused|(failed to|could not|can't|couldn't) connect/i.test(line)) return undefined;
  const port = /(?:localhost|127\.0\.0\.1|::1)(?:[\]"')]*:|.{0,24}?\bport[ =]|', )(\d{2,5})\b/.exec(line)?.[1];
  if (!port || !isListening(port)) return undefined;
  return { cause: `it needs the server on this machine's port ${port}`, mend: 'crewmesh allow network' };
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
  if (!/connect/i.test(line) || !/ENOENT|No such file|cannot connect|can't connect/i.test(line)) return undefined;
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
  const name = named?.find((word) => !(word in commandEnvironment(rights.allow)));
  return name ? { cause: `it needs the variable ${name}`, mend: `crewmesh allow env ${name}` } : undefined;
};

/** The folder written in, or else the path's first missing part, but none that holds home or the project. */
function placeOf(path: string, project: string): string {
  const parent = dirname(path);
  if (!existsSync(parent)) return placeOf(parent, project);
  return isInside(parent, homedir()) || isInside(parent, project) ? path : parent;
}

const writeOutside: Rule = (line, view) => {
  // Node's recursive mkdir reports a read-only folder as a missing one.
  const isMkdirInHome = line.includes(`no such file or directory, mkdir '${homedir()}/`);
  if (!isMkdirInHome && !/EROFS|Read-only file system/i.test(line)) return undefined;
  // A program names itself first and the path that it could not write last.
  const path = pathsIn(line.replace(/^\S+: /, '')).at(-1);
  if (!path || isInside(view.folder, path) || isSettingsPath(path)) return undefined;
  const place = placeOf(path, view.folder);
  const blame = allowWrite(`it writes to ${path}`, place, view);
  if (!blame || existsSync(place)) return blame;
  // Only what exists can be mounted.
  const make = place !== path || /mkdir|directory/.test(line) ? 'mkdir' : 'touch';
  return { ...blame, mend: `${make} ${shellQuote(place)} && ${blame.mend}` };
};

const RULES = [localSocket, localServer, network, withheldVariable, writeOutside];
/** A tool that only warns of a variable or a cache goes on without it. But pip names a missing network in no other way. */
const RULES_FOR_WARNINGS = [network];

/** Whether the sandbox, and not the code, is what failed a command with this output. */
export function blameSandbox(output: string, view: View): Blame | undefined {
  for (const line of output.split('\n')) {
    if (line.length > 2000 || ONLY_MENTIONS.test(line)) continue;
    for (const rule of /warn|skipp/i.test(line) ? RULES_FOR_WARNINGS : RULES) {
      const blame = rule(line, view);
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
    ? "The sandbox reaches neither the network nor this machine's servers. If that is the cause, leave the code as it is: the user can run `crewmesh allow network`."
    : undefined;
