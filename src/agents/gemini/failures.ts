import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { advice, tool } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import { listFolder, readText } from '../../system/files.ts';
import { jsonOrUndefined } from '../../system/lines.ts';
import { packageFile } from '../../system/locations.ts';
import type { Program } from '../../system/programs.ts';
import type { Update } from '../acp/protocol.ts';
import { type FailureKind, failure, type Vendor } from '../failures.ts';
import { versionOf } from '../process/cli.ts';
import { RpcError } from '../process/json-rpc.ts';

export const GEMINI: Vendor = {
  title: 'Gemini CLI',
  get login(): string {
    const example = packageFile('examples', 'antigravity.json');
    return `set GEMINI_API_KEY or log in by running \`gemini\` (if it turns a personal Google login away, see ${example})`;
  },
};

const RETRY = /^\[Retry \d+\/\d+\] (.*)\. Retrying in (\d+)s/s;
const MOST_SECONDS_OF_PAUSE = 10;

function kindOfMessage(message: string): FailureKind | undefined {
  if (/API[ _]key.{0,20}(not valid|invalid|expired)/i.test(message)) return 'bad_key';
  if (/QUOTA_EXCEEDED|RESOURCE_EXHAUSTED|"code": ?429/.test(message)) return 'quota';
  if (/fetch.failed|ECONN|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|"code": ?50[234]/i.test(message)) return 'no_connection';
  return undefined;
}

/** Gemini tries ten times, which takes minutes, and waits for ever for a browser login. */
export function watchForDeadEnds(): (event: Update | string) => void {
  let pausedSeconds = 0;
  return (event) => {
    if (typeof event === 'string') {
      if (/visit the following URL|authorization code/i.test(event)) throw failure('not_logged_in', GEMINI);
      return;
    }
    const thought = event.sessionUpdate === 'agent_thought_chunk' ? event.content.text : '';
    const [, cause = '', pause] = RETRY.exec(thought ?? '') ?? [];
    pausedSeconds = pause ? pausedSeconds + Number(pause) : 0;
    if (pausedSeconds > MOST_SECONDS_OF_PAUSE) throw failure(kindOfMessage(cause) ?? 'agent_failed', GEMINI, cause);
  };
}

interface RecordedResponse {
  response: { candidates?: { finishReason?: string }[] }[];
}

/** Over ACP, an answer that a limit or a filter cut off ends normally. Only its record of the responses says so. */
export function requireWholeAnswer(recording: string): void {
  const lines = readText(recording)?.split('\n') ?? [];
  rmSync(recording, { force: true });
  const line = lines.findLast((entry) => entry.startsWith('{"method":"generateContentStream"'));
  const { response = [] } = (jsonOrUndefined(line ?? '') ?? {}) as Partial<RecordedResponse>;
  const reason = response.flatMap(({ candidates }) => candidates?.[0]?.finishReason ?? []).at(-1);
  if (!reason || reason === 'STOP') return;
  throw new CrewError(
    'agent_failed',
    `${GEMINI.title}'s answer was cut off (${reason}).`,
    advice`${tool('message_job')} can ask it to go on.`,
  );
}

/** Gemini answers 500 for a model that the API does not know. Only its report on the error says more. */
const reportsUnknownModel = (temporary: string): boolean =>
  listFolder(temporary).some(
    (name) => name.endsWith('.json') && /"stack": "ModelNotFoundError/.test(readText(join(temporary, name)) ?? ''),
  );

export async function explainFailure(
  error: Error,
  { stderr, temporary, program }: { stderr: string; temporary: string; program: Program },
): Promise<CrewError | undefined> {
  if (error instanceof RpcError) {
    const kind = error.code === 500 && reportsUnknownModel(temporary) ? 'bad_model' : kindOfMessage(error.message);
    return kind && failure(kind, GEMINI, error.message);
  }
  const unknownFlag = /Unknown arguments?: .*/.exec(stderr)?.[0];
  if (!(error instanceof CrewError) || !unknownFlag) return undefined;
  return failure('unsupported_version', GEMINI, `version ${await versionOf(program)}: ${unknownFlag}`);
}
