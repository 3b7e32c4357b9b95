import type { CrewError } from '../../system/errors.ts';
import { type FailureKind, failure, kindOfStatus } from '../failures.ts';

export const CODEX = {
  title: 'Codex',
  program: 'codex',
  installCommand: 'npm install -g @openai/codex',
  login: 'run `codex login` or set CODEX_API_KEY',
};

export interface TurnError {
  message: string;
  codexErrorInfo?: string | Record<string, { httpStatusCode?: number | null }> | null;
  additionalDetails?: string | null;
}

function kindOf({ codexErrorInfo: info }: TurnError, detail: string): FailureKind {
  const name = typeof info === 'string' ? info : (Object.keys(info ?? {})[0] ?? '');
  const reported = typeof info === 'string' ? undefined : info?.[name]?.httpStatusCode;
  const status = reported ?? /unexpected status (\d{3})/.exec(detail)?.[1];
  if (/LimitExceeded$/.test(name)) return 'quota';
  if (name === 'unauthorized') return 'bad_key';
  if (name === 'contextWindowExceeded') return 'too_large';
  if (name === 'modelNotFound' || /\bmodel\b.{0,120}(not supported|does not exist|not found)/i.test(detail))
    return 'bad_model';
  if (status) return kindOfStatus(Number(status));
  return /Connection|Disconnected/.test(name) || /^(Connection failed|stream disconnected)/.test(detail)
    ? 'no_connection'
    : 'agent_failed';
}

export function turnFailure(error: TurnError): CrewError {
  const detail = error.additionalDetails ?? error.message;
  return failure(kindOf(error, detail), CODEX, detail);
}

export const rateLimited = (seconds: number): CrewError =>
  failure('quota', CODEX, `its server asks for a wait of ${seconds} s`);

export const unsupported = (version: string, what: string): CrewError =>
  failure('unsupported_version', CODEX, `version ${version}: ${what}`);

/** Why Codex refused a request. */
export function requestFailure(message: string, version: string): CrewError {
  if (/no rollout found|invalid (thread|session) id|thread not found/i.test(message))
    return failure('lost_conversation', CODEX, message);
  if (/exceeds the maximum length/.test(message)) return failure('too_large', CODEX, message);
  if (/^Invalid request|Method not found|requires experimentalApi/.test(message)) return unsupported(version, message);
  return failure('agent_failed', CODEX, message);
}
