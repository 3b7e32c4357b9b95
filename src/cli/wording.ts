// Replies and errors are written for a lead, and name tools and fields. A person at a terminal has commands and flags.

const TERMS: Record<string, string> = {
  'list_jobs or `crewmesh jobs`': '`crewmesh jobs`',
  list_jobs: '`crewmesh jobs`',
  list_workers: '`crewmesh doctor`',
  message_job: '`crewmesh message`',
  wait_job: '`crewmesh wait`',
  ask_local: '`--agent local`',
  'Ask the user to': 'Please',
  'call again': 'try again',
  '`prompt`': 'The task',
};

const TERM = new RegExp(Object.keys(TERMS).join('|'), 'g');

const FIELD =
  /`(model|worker|files|directories|diff|writable|owns|verify|worktree|contract|working_directory|output_file|timeout_ms|(?:crew|allowed)_tools|idempotency_key|reasoning_effort|approval_mode)(?:\.\d+)?`/g;

export const flagOf = (field: string): string => `--${field.replaceAll('_', '-')}`;

export const inCliWords = (text: string): string =>
  text.replace(TERM, (term) => TERMS[term] ?? term).replace(FIELD, (_match, field: string) => `\`${flagOf(field)}\``);
