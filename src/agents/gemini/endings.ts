import { createReadStream, statSync, truncateSync, writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { ifPresent } from '../../system/files.ts';
import { jsonOrUndefined } from '../../system/lines.ts';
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

/** The recording names no session, so the response is known by its text. */
function reasonInRecording(log: string, lastText: string): string | undefined {
  for (const line of log.split('\n').reverse()) {
    if (!line.startsWith('{"method":"generateContentStream"')) continue;
    const { response = [] } = (jsonOrUndefined(line) ?? {}) as { response?: { candidates?: Candidate[] }[] };
    const candidates = response.flatMap((chunk) => chunk.candidates?.[0] ?? []);
    const parts = candidates.flatMap(({ content }) => content?.parts ?? []).filter(({ thought }) => !thought);
    if (
      parts
        .map((part) => part.text ?? '')
        .join('')
        .trim() !== lastText.trim()
    )
      continue;
    return candidates.findLast(({ finishReason }) => finishReason)?.finishReason ?? BROKE_OFF;
  }
  return undefined;
}

interface TelemetryRecord {
  attributes?: Record<string, unknown> & { finish_reasons?: string[] };
}

/** The reason of each response that a session's own model has given, in order. */
const reasonsInTelemetry = (log: string, sessionId: string, since: number): string[] =>
  log.split(/^(?=\{$)/m).flatMap((entry) => {
    if (!entry.includes('"gemini_cli.api_response"')) return [];
    const { attributes = {} } = (jsonOrUndefined(entry) ?? {}) as TelemetryRecord;
    const isOurs = attributes['session.id'] === sessionId && attributes.role === 'main';
    const isNew = Date.parse(String(attributes['event.timestamp'])) >= since;
    return isOurs && isNew ? (attributes.finish_reasons?.at(-1) ?? BROKE_OFF) : [];
  });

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
        GEMINI_TELEMETRY_LOG_PROMPTS: 'false',
      };
    }
  }

  /** Runs a turn, and throws if its answer was cut off. */
  async requireWhole(run: () => Promise<string>, sessionId: string, turn: Turn): Promise<string> {
    const began = Date.now();
    const start = statSync(this.#file).size;
    const read = (): Promise<string> => text(createReadStream(this.#file, { start }));
    this.#turns++;
    try {
      const answer = await run();
      if (!turn.latest.trim()) return answer;
      let reason = this.#kind === 'recording' ? reasonInRecording(await read(), turn.latest) : undefined;
      for (
        const limit = Date.now() + TELEMETRY_LIMIT_MS;
        this.#kind === 'telemetry' && !reason && Date.now() < limit;
      ) {
        await sleep(50);
        reason = reasonsInTelemetry(await read(), sessionId, began)
          .slice(Math.max(0, turn.requests - 1))
          .at(-1);
      }
      if (!reason) turn.emit({ type: 'note', text: 'It could not be checked whether the answer was cut off.' });
      if (!reason || reason.toUpperCase() === 'STOP') return answer;
      throw cutOff(GEMINI.title, reason);
    } finally {
      if (--this.#turns === 0) ifPresent(() => truncateSync(this.#file));
    }
  }
}
