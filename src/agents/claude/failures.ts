import type { CrewError, Outlook } from '../../system/errors.ts';
import { type FailureKind, failure, kindOfStatus } from '../failures.ts';

export const CLAUDE = {
  title: 'Claude Code',
  program: 'claude',
  installCommand: 'npm install -g @anthropic-ai/claude-code',
  minVersion: '2.1.280',
  login: 'run `claude auth login` or set ANTHROPIC_API_KEY',
};

const KINDS: Record<string, FailureKind> = {
  authentication_failed: 'bad_key',
  billing_error: 'quota',
  rate_limit: 'quota',
  overloaded: 'overloaded',
  model_not_found: 'bad_model',
};

interface ApiFailure {
  /** The CLI's own name for it. */
  error?: string;
  status?: number | null;
  /** The CLI's message, never the model's words. */
  message: string;
}

function kindOf({ error = '', status, message }: ApiFailure): FailureKind {
  if (error === 'authentication_failed' && !status) return 'not_logged_in';
  if (/^No conversation found|^Error: --resume requires/.test(message)) return 'lost_conversation';
  if (/^Prompt is too long/.test(message)) return 'too_large';
  if (!status && /connect|timed out/i.test(message)) return 'no_connection';
  if (!status && error === 'server_error') return 'overloaded';
  return KINDS[error] ?? kindOfStatus(status ?? undefined);
}

export function apiFailure(details: ApiFailure, outlook?: Outlook): CrewError {
  const spent = outlook?.spent || details.error === 'billing_error';
  return failure(kindOf(details), CLAUDE, details.message, { ...outlook, spent });
}
