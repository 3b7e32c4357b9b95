import { json } from 'node:stream/consumers';
import { Argument } from 'commander';
import type { HookEvent } from '../../install/hook-event.ts';
import { messageOf } from '../../system/errors.ts';
import { TREE_VARIABLE } from '../../system/process-tree.ts';
import { type AddCommand, EXIT } from '../command.ts';
import { print, printJson } from '../output.ts';

/** Claude Code shows the model the stderr of a hook that exits with this, and starts a turn if it is idle. */
const WAKE_UP = 2;

async function boss(event: HookEvent): Promise<void> {
  const verdict = await (await import('../../install/boss.ts')).bossVerdict(event);
  if (verdict) printJson(verdict);
}

/** The notes of who watches what go by whole ids, and a call may have named a job by less. */
async function withWholeIds(event: HookEvent): Promise<HookEvent> {
  const { job_id = [], job_ids = [], ...rest } = event.tool_input ?? {};
  const names = [job_id, job_ids].flat();
  if (names.every((name) => /^job_\w{8}$/.test(name))) return event;
  const { cliCaller, jobs } = await import('../jobs.ts');
  const idOf = (name: string): string[] => {
    try {
      return [jobs.idOf(name, cliCaller())];
    } catch {
      // The call itself says so.
      return [];
    }
  };
  return { ...event, tool_input: { ...rest, job_ids: names.flatMap(idOf) } };
}

async function wake(given: HookEvent): Promise<void> {
  const event = await withWholeIds(given);
  const { endWatch, standDown, takeWatch } = await import('../../install/wake.ts');
  if (event.hook_event_name === 'PreToolUse') return standDown(event);
  const ids = takeWatch(event);
  if (ids.length === 0) return;
  // A one-shot `claude -p` would otherwise hold the tool's reply back until this hook, and so the job, has ended.
  print(JSON.stringify({ async: true }));
  process.on('exit', () => ids.map((id) => endWatch(event, id)));
  process.on('SIGTERM', () => process.exit(EXIT.ok));

  const { cliCaller, jobs } = await import('../jobs.ts');
  const { headline } = await import('../../replies/headline.ts');
  const records = await jobs.wait(ids, cliCaller(), { signal: new AbortController().signal });
  const news = records.filter(({ id }) => endWatch(event, id)).map((record) => headline(record));
  if (news.length === 0) return;
  process.stderr.write(
    `${news.join('\n')}\nThis is a notice from crewmesh, not an error. Call wait_job for the reply.\n`,
  );
  process.exitCode = WAKE_UP;
}

const HOOKS = { boss, wake };

async function runHook(name: keyof typeof HOOKS): Promise<void> {
  // Our own workers are there to edit, and nobody waits to be woken in them.
  if (process.env[TREE_VARIABLE]) return;
  try {
    await HOOKS[name]((await json(process.stdin)) as HookEvent);
  } catch (error) {
    // The usual exit code for a bad config is the one with which a hook blocks the user's prompt.
    process.stderr.write(`crewmesh: ${messageOf(error)}\n`);
    process.exitCode = EXIT.failed;
  }
}

export const addHook: AddCommand = (program) => {
  program
    .command('hook', { hidden: true })
    .description('what Claude Code runs for boss mode and the wake-up')
    .addArgument(new Argument('<name>').choices(Object.keys(HOOKS)))
    .action(runHook);
};
