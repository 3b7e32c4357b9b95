import { type Advice, type Wording, worded } from '../system/advice.ts';

// A lead has tools and fields. A person at a terminal has commands and flags.

const COMMANDS: Record<string, string> = {
  list_jobs: 'crewmesh jobs',
  list_workers: 'crewmesh doctor',
  ask_local: '--agent local',
};

export const flagOf = (field: string): string => `--${field.replaceAll('_', '-')}`;

export const cliWording: Wording = (term) => {
  if ('askUser' in term) return 'Please';
  if ('field' in term) return term.field === 'prompt' ? 'The task' : `\`${flagOf(term.field.replace(/\.\d+$/, ''))}\``;
  const command = COMMANDS[term.tool] ?? `crewmesh ${term.tool.replace(/_job$/, '')}`;
  return `\`${[command, term.job].filter(Boolean).join(' ')}\``;
};

export const inCliWords = (text: Advice): string => worded(text, cliWording);

/** A batch file has fields where the command line has flags. */
export const inFileWords = (text: Advice): string =>
  worded(text, (term) => ('field' in term ? `\`${term.field}\`` : cliWording(term)));
