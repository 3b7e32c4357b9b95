import type { Argument, Command, Option } from 'commander';
import { agentsOf } from '../../agents/registry.ts';
import { HOSTS } from '../../config/hosts.ts';
import { configFor, isFinished, type JobRecord, projectOf } from '../../jobs/index.ts';
import { oneLine } from '../../system/text.ts';
import { cliCaller, jobs } from '../jobs.ts';
import { PATHS } from './scripts.ts';

// What may stand at the cursor. Commands, flags and choices are read from the program itself.

type Candidate = [value: string, description?: string];

const JOBS_OFFERED = 30;

const hasWork = ({ spec }: JobRecord): boolean => Boolean(spec?.rights.write || spec?.outputFile);

/** The jobs on which a command makes sense, where that is not all of them. */
const FITTING: Record<string, (record: JobRecord) => boolean> = {
  kill: (record) => !isFinished(record),
  diff: hasWork,
  apply: hasWork,
  undo: hasWork,
};

async function jobCandidates(command: Command, typed: string): Promise<Candidate[]> {
  const caller = cliCaller();
  const isBare = !'job_'.startsWith(typed.slice(0, 4));
  const records = await jobs.list(caller, { project: projectOf(caller), limit: 10 * JOBS_OFFERED });
  const ids = records
    .filter(FITTING[command.name()] ?? Boolean)
    .map(({ id, status, agent, summary }): Candidate => [id.slice(isBare ? 4 : 0), `${status} · ${agent} · ${summary}`])
    .filter(([id]) => id.startsWith(typed));
  return [['last', 'the job that was started last'], ...ids.slice(0, JOBS_OFFERED)];
}

/** For a flag's value or an argument. Undefined: a path. */
async function valuesFor(slot: Option | Argument, command: Command, typed: string): Promise<Candidate[] | undefined> {
  const name = slot.name();
  const config = (): ReturnType<typeof configFor> => configFor(cliCaller().project, cliCaller());
  if (slot.argChoices) return slot.argChoices.map((choice) => [choice]);
  if (/^jobs?$/.test(name)) return jobCandidates(command, typed);
  if (name === 'hosts') return HOSTS.map(({ id, title }) => [id, title]);
  const agents = /^(agents?|reviewer)$/.test(name) ? agentsOf(config()) : [];
  const workers = /^(worker|reviewer)$/.test(name) ? Object.keys(config().workers) : [];
  if (/<(paths?|globs)\b/.test('flags' in slot ? slot.flags : '') || /^(files?|values)$/.test(name)) return undefined;
  return [...agents.map(({ name, title }): Candidate => [name, title]), ...workers.map((one): Candidate => [one])];
}

/** The flag or argument that the next word belongs to. */
function slotAfter(command: Command, words: string[], current: string): Option | Argument | undefined {
  let open: Option | undefined;
  let isFilled = false;
  let operands = 0;
  for (const word of words) {
    if (word.startsWith('-') && word !== '-') {
      open = command.options.find(({ long, short, required }) => required && [long, short].includes(word));
      isFilled = false;
    } else if (!open) operands++;
    else if (open.variadic) isFilled = true;
    else open = undefined;
  }
  if (current.startsWith('-') && (!open || isFilled)) return undefined;
  const { registeredArguments: all } = command;
  return open ?? all[operands] ?? all.find(({ variadic }) => variadic);
}

async function candidatesFor(program: Command, words: string[], current: string): Promise<Candidate[] | undefined> {
  const help = program.createHelp();
  const command = words.length === 0 ? program : program.commands.find((one) => one.name() === words[0]);
  const isFlag = current.startsWith('-');
  if ((command === program && !isFlag) || words[0] === 'help') {
    return help.visibleCommands(program).map((one) => [one.name(), one.description()]);
  }
  if (!command) return [];
  const slot = slotAfter(command, words.slice(1), current);
  if (slot) return valuesFor(slot, command, current);
  return help.visibleOptions(command).map(({ long = '', description }) => [long, description]);
}

/** `typed` ends with the word at the cursor. Of `--flag=value`, only the value is completed. */
export async function completionLines(program: Command, typed: string[]): Promise<string[]> {
  // Bash makes a word of the equals sign.
  const split = typed.flatMap((word) => /^(--[^=]+)=(.*)/s.exec(word)?.slice(1) ?? word);
  const current = split.pop()?.replace(/^=$/, '') ?? '';
  const words = split.filter((word) => word !== '=');
  const candidates = await candidatesFor(program, words, current);
  if (!candidates) return [PATHS];
  return (
    candidates
      // A shell puts a candidate into the line as it is, and names may come from a project's config.
      .filter(([value]) => value.startsWith(current) && /^[\p{L}\p{N}_.:@+-]+$/u.test(value))
      .map(([value, description]) => (description ? `${value}\t${oneLine(description, 70)}` : value))
  );
}
