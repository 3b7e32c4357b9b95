import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { SessionUpdate } from '@agentclientprotocol/sdk';
import { CrewError } from '../../system/errors.ts';
import { listFolder, readText } from '../../system/files.ts';
import { packageFile } from '../../system/locations.ts';
import type { Program } from '../../system/programs.ts';
import { type FailureKind, failure, kindOfStatus } from '../failures.ts';
import { unsupportedVersion, versionOf } from '../process/cli.ts';
import { RpcError } from '../process/json-rpc.ts';

export const GEMINI = {
  title: 'Gemini CLI',
  program: 'gemini',
  installCommand: 'npm install -g @google/gemini-cli',
  minVersion: '0.72.0',
  get login(): string {
    const example = packageFile('examples', 'antigravity.json');
    return `set GEMINI_API_KEY or log in by running \`gemini\` (if it turns a personal Google login away, see ${example})`;
  },
};

const RETRY = /^\[Retry \d+\/\d+\] (.*)\. Retrying in (\d+)s/s;
const SPENT = /daily quota|PerDay|spend(ing)? cap|limit: ?0(?![\d.])|quota will reset after|credits/i;

function kindOfMessage(message: string): FailureKind | undefined {
  if (/API[ _]key.{0,20}(not valid|invalid|expired)/i.test(message)) return 'bad_key';
  if (/MODEL_CAPACITY|no capacity|overloaded|SERVER_ERROR/i.test(message)) return 'overloaded';
  if (/QUOTA_EXCEEDED|RESOURCE_EXHAUSTED/.test(message) || SPENT.test(message)) return 'quota';
  if (/fetch.failed|ECONN|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|EPIPE|UND_ERR|INCOMPLETE.JSON|terminated/i.test(message))
    return 'no_connection';
  const status = /"code": ?([45]\d\d)/.exec(message)?.[1];
  return status ? kindOfStatus(Number(status)) : undefined;
}

const SECONDS_IN = { h: 3600, m: 60, s: 1, ms: 0.001 };

/** From Google's "Please retry in 34.5s" or "Your quota will reset after 2h3m4s". */
function resetIn(message: string): number | undefined {
  const wait = /(?:retry in|retry after|reset after) ((?:[\d.]+(?:ms|[hms]))+)/i.exec(message)?.[1];
  const parts = [...(wait ?? '').matchAll(/([\d.]+)(ms|[hms])/g)];
  const seconds = parts.reduce(
    (sum, [, count, unit]) => sum + Number(count) * SECONDS_IN[unit as keyof typeof SECONDS_IN],
    0,
  );
  return wait ? Date.now() + Math.round(seconds * 1000) : undefined;
}

function named(kind: FailureKind, message: string): CrewError {
  const resetsAt = resetIn(message);
  return failure(kind, GEMINI, message, { resetsAt, spent: resetsAt === undefined && SPENT.test(message) });
}

/** Gemini tells of a retry as one of its thoughts. */
export function retryIn(update: SessionUpdate): { fault: CrewError; pauseMs: number } | undefined {
  if (update.sessionUpdate !== 'agent_thought_chunk' || update.content.type !== 'text') return undefined;
  const [, cause = '', seconds] = RETRY.exec(update.content.text) ?? [];
  // It retries only what it expects to pass.
  return seconds
    ? { fault: named(kindOfMessage(cause) ?? 'overloaded', cause), pauseMs: Number(seconds) * 1000 }
    : undefined;
}

/** Gemini would wait for ever for a login in a browser. */
export function refuseBrowserLogin(line: string): void {
  if (/visit the following URL|authorization code/i.test(line)) throw failure('not_logged_in', GEMINI);
}

/** Gemini answers 500 for a model that the API does not know. Only its report on the error says more. */
function takeErrorReports(temporary: string): string {
  const files = listFolder(temporary).flatMap((name) => (name.endsWith('.json') ? join(temporary, name) : []));
  const reports = files.map(readText).join();
  for (const file of files) rmSync(file, { force: true });
  return reports;
}

export async function explainFailure(
  error: Error,
  { stderr, temporary, program }: { stderr: string; temporary: string; program: Program },
): Promise<CrewError | undefined> {
  if (error instanceof RpcError) {
    const isUnknownModel = /"stack": "ModelNotFoundError/.test(takeErrorReports(temporary));
    if (error.code === 500 && isUnknownModel) return named('bad_model', error.message);
    if (error.code < 0) return undefined;
    // It also answers 500 for whatever has no status of its own.
    return named(
      kindOfMessage(error.message) ?? (error.code === 500 ? 'agent_failed' : kindOfStatus(error.code)),
      error.message,
    );
  }
  const unknownFlag = /Unknown arguments?: .*/.exec(stderr)?.[0];
  if (!(error instanceof CrewError) || !unknownFlag) return undefined;
  return unsupportedVersion(GEMINI, await versionOf(program), unknownFlag);
}
