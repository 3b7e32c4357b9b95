import type { CrewError } from '../../system/errors.ts';
import { cutOff, type FailureKind, failure, kindOfStatus } from '../failures.ts';
import { unsupportedVersion } from '../process/cli.ts';

export const CODEX = {
  title: 'Codex',
  program: 'codex',
  minVersion: '0.166.0',
  installCommand: 'npm install -g @openai/codex',
  login: 'run `codex login` or set CODEX_API_KEY',
};

export interface TurnError {
  message: string;
  codexErrorInfo?: string | Record<string, { httpStatusCode?: number | null }> | null;
  additionalDetails?: string | null;
}

const KINDS: Record<string, FailureKind> = {
  unauthorized: 'bad_key',
  contextWindowExceeded: 'too_large',
  modelNotFound: 'bad_model',
  serverOverloaded: 'overloaded',
  internalServerError: 'overloaded',
  flexUnavailable: 'overloaded',
  policyCapacityUnavailable: 'overloaded',
};

function kindOf(name: string, status: number | undefined, detail: string): FailureKind {
  if (/LimitExceeded$/.test(name)) return 'quota';
  if (KINDS[name]) return KINDS[name];
  if (/\bmodel\b.{0,120}(not supported|does not exist|not found)/i.test(detail)) return 'bad_model';
  if (status) return kindOfStatus(status);
  // While Codex retries, it calls every fault a disconnection, and only its words tell them apart.
  if (/high demand|at capacity|overloaded/i.test(detail)) return 'overloaded';
  if (/rate limit/i.test(detail)) return 'quota';
  return /Connection|Disconnected/.test(name) || /^(Connection failed|stream disconnected)/.test(detail)
    ? 'no_connection'
    : 'agent_failed';
}

/** Codex gives it only in words, in local time: "try again at 9:41 AM." today, or "at Jan 5th, 2027 9:41 AM.". */
function resetTimeIn(detail: string): number | undefined {
  const [, day, time] = /try again at (?:(\w+ \d+\w\w, \d{4}) )?(\d+:\d+ [AP]M)/i.exec(detail) ?? [];
  const minute = Date.parse(`${day?.replace(/\w\w,/, ',') ?? new Date().toDateString()} ${time}`);
  return time && minute ? minute + 60_000 : undefined;
}

/** Codex takes a reply that the output limit or a filter ended for a lost connection, which no wait would mend. */
export const cutOffReason = ({ message, additionalDetails }: TurnError): string | undefined =>
  /Incomplete response returned, reason: (\w+)/.exec(additionalDetails ?? message)?.[1];

export function turnFailure(error: TurnError): CrewError {
  const reason = cutOffReason(error);
  if (reason) return cutOff(CODEX.title, reason);
  const { message, codexErrorInfo: info, additionalDetails } = error;
  const detail = additionalDetails ?? message;
  const name = typeof info === 'string' ? info : (Object.keys(info ?? {})[0] ?? '');
  const reported = typeof info === 'string' ? undefined : info?.[name]?.httpStatusCode;
  const status = Number(reported ?? /unexpected status (\d{3})/.exec(detail)?.[1]) || undefined;
  const spent = status === 402 || /^usageLimit|SpendLimit/.test(name);
  return failure(kindOf(name, status, detail), CODEX, detail, { spent, resetsAt: resetTimeIn(detail) });
}

/** The server's Retry-After. */
export function askedToWait(seconds: number, status: number | undefined): CrewError {
  const detail = `its server asks for a wait of ${Math.round(seconds)} s`;
  return failure(kindOfStatus(status ?? 429), CODEX, detail, { resetsAt: Date.now() + seconds * 1000 });
}

/** Why Codex refused a request. */
export function requestFailure(message: string, version: string): CrewError {
  if (/no rollout found|invalid (thread|session) id|thread not found/i.test(message))
    return failure('lost_conversation', CODEX, message);
  // With a ChatGPT login, reading the account already takes the network.
  if (/routing discovery unauthorized/.test(message)) return failure('bad_key', CODEX, message);
  if (/routing discovery (failed|timed out)/.test(message)) return failure('no_connection', CODEX, message);
  if (/exceeds the maximum length/.test(message)) return failure('too_large', CODEX, message);
  if (/^Invalid request|Method not found|requires experimentalApi/.test(message))
    return unsupportedVersion(CODEX, version, message);
  return failure('agent_failed', CODEX, message);
}
