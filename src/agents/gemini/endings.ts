import { createReadStream, statSync, truncateSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { ifPresent } from '../../system/files.ts';
import { jsonOrUndefined, readLines } from '../../system/lines.ts';
import type { Turn } from '../acp/turn.ts';
import { cutOff } from '../failures.ts';
import { GEMINI } from './failures.ts';
import { authTypeOf, hasOwnTelemetry } from './settings.ts';

// Over ACP, an answer that a limit or a filter cut off ends like any other. Only a log of the model's responses tells
// them apart. Gemini's recording is written at once, but on a Google login it would turn off the administrator's
// controls. There its telemetry is sent to a file instead, which takes up to a second.

const KEY_LOGINS = ['gemini-api-key', 'vertex-ai', 'gateway'];
const TELEMETRY_LIMIT_MS = 5000;

const BROKE_OFF = 'its stream broke off';

interface Candidate {
  finishReason?: string;
  content?: { parts?: { text?: string; thought?: boolean }[] };
}

type Chunk = { candidates?: Candidate[] };

const candidatesIn = (response: Chunk[]): Candidate[] => response.flatMap((chunk) => chunk.candidates?.[0] ?? []);

const reasonOf = (response: Chunk[]): string =>
  candidatesIn(response).findLast(({ finishReason }) => finishReason)?.finishReason ?? BROKE_OFF;

const textOf = (response: Chunk[]): string =>
  candidatesIn(response)
    .flatMap(({ content }) => content?.parts ?? [])
    .map((part) => (part.thought ? '' : (part.text ?? '')))
    .join('');

/** The recording names no session, so the response is known by its text. */
async function reasonInRecording(log: AsyncIterable<string>, lastText: string): Promise<string | undefined> {
  let reason: string | undefined;
  for await (const line of log) {
    if (!line.startsWith('{"method":"generateContentStream"')) continue;
    const { response = [] } = (jsonOrUndefined(line) ?? {}) as { response?: Chunk[] };
    if (textOf(response).trim() === lastText.trim()) reason = reasonOf(response);
  }
  return reason;
}

interface TelemetryRecord {
  attributes?: Record<string, unknown> & { finish_reasons?: string[]; response_text?: string };
}

/** The reason of each response that a session's own model has given, in order. */
async function reasonsInTelemetry(log: AsyncIterable<string>, sessionId: string, since: number): Promise<string[]> {
  const reasons: string[] = [];
  let entry = '';
  for await (const line of log) {
    entry = line === '{' ? line : entry + line;
    if (line !== '}' || !entry.includes('"gemini_cli.api_response"')) continue;
    const { attributes = {} } = (jsonOrUndefined(entry) ?? {}) as TelemetryRecord;
    const isOurs = attributes['session.id'] === sessionId && attributes.role === 'main';
    if (!isOurs || Date.parse(String(attributes['event.timestamp'])) < since) continue;
    // Its list of reasons says "stop" for a missing one. The response itself is there unless `logPrompts` is off.
    const response = jsonOrUndefined(attributes.response_text ?? '');
    reasons.push(Array.isArray(response) ? reasonOf(response) : (attributes.finish_reasons?.at(-1) ?? BROKE_OFF));
  }
  return reasons;
}

/** The log of one process's responses. */
export class ResponseLog {
  readonly args: string[] = [];
  readonly env: NodeJS.ProcessEnv = {};
  readonly #file: string;
  readonly #kind: 'recording' | 'telemetry' | 'none';
  #turns = 0;

  constructor(file: string, env: NodeJS.ProcessEnv) {
    this.#file = file;
    writeFileSync(file, '', { mode: 0o600 });
    // Telemetry that the user or their administrator collects must go on reaching them.
    this.#kind = KEY_LOGINS.includes(authTypeOf(env)) ? 'recording' : hasOwnTelemetry(env) ? 'none' : 'telemetry';
    if (this.#kind === 'recording') this.args = [`--record-responses=${file}`];
    if (this.#kind === 'telemetry') {
      this.env = {
        GEMINI_TELEMETRY_ENABLED: 'true',
        GEMINI_TELEMETRY_TARGET: 'local',
        GEMINI_TELEMETRY_OUTFILE: file,
      };
    }
  }

  /** Runs a turn, and throws if its answer was cut off. */
  async requireWhole(run: () => Promise<string>, sessionId: string, turn: Turn): Promise<string> {
    const began = Date.now();
    const start = statSync(this.#file).size;
    const read = (): AsyncIterable<string> => readLines(createReadStream(this.#file, { start }));
    const awaitTelemetry = async (): Promise<string | undefined> => {
      for (let seen = start, limit = Date.now() + TELEMETRY_LIMIT_MS; Date.now() < limit; await sleep(25)) {
        const { size } = statSync(this.#file);
        const reasons = size > seen ? await reasonsInTelemetry(read(), sessionId, began) : [];
        if (reasons.length >= Math.max(1, turn.requests)) return reasons.at(-1);
        seen = size;
      }
      return undefined;
    };
    this.#turns++;
    try {
      const answer = await run();
      if (!turn.latest.trim()) return answer;
      let reason: string | undefined;
      if (this.#kind === 'recording') reason = await reasonInRecording(read(), turn.latest);
      if (this.#kind === 'telemetry') reason = await awaitTelemetry();
      if (!reason) turn.emit({ type: 'note', text: 'It could not be checked whether the answer was cut off.' });
      if (!reason || reason.toUpperCase() === 'STOP') return answer;
      throw cutOff(GEMINI.title, reason);
    } finally {
      if (--this.#turns === 0) ifPresent(() => truncateSync(this.#file));
    }
  }
}
