import type { Agent } from '../agents/agent.ts';
import { findAgent } from '../agents/workers.ts';
import { configFor, type Task } from '../jobs/index.ts';
import { parseArguments } from '../mcp/arguments.ts';
import { askSchema } from '../mcp/tools/ask.ts';
import { CrewError } from '../system/errors.ts';
import type { JsonOption } from './command.ts';
import { typedOrPiped } from './input.ts';
import { cliCaller, jobs } from './jobs.ts';
import { printWhenEnded, startInBackground } from './waiting.ts';
import { flagOf } from './wording.ts';

/** How one of several agents' results is chosen. */
interface Choice {
  race?: boolean;
  best?: boolean;
}

type RunOptions = JsonOption & Choice & { agent?: string[]; stdin?: boolean } & Record<string, unknown>;

const refuse = (happened: string, next: string): CrewError => new CrewError('bad_input', happened, next);

const fieldOf = (option: string): string => option.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

function requireFlagsFit(agents: Agent[], fields: string[]): void {
  for (const agent of agents) {
    const { shape } = askSchema(agent);
    const foreign = fields.find((field) => !(field in shape));
    if (foreign) throw refuse(`${agent.name} takes no ${flagOf(foreign)}.`, 'Leave it out, or name another --agent.');
  }
  const forOneJob = agents.length > 1 ? ['output_file', 'idempotency_key'] : [];
  const forOneAgent = new Set(agents).size > 1 ? ['model', 'worker'] : [];
  const single = fields.find((field) => [...forOneJob, ...forOneAgent].includes(field));
  if (single) {
    throw refuse(
      `${flagOf(single)} is for one agent.`,
      'Leave it out, or give each its own task with `crewmesh batch`.',
    );
  }
}

/** The same task for each agent, as a batch. */
function batchOf(agents: Agent[], { background, working_directory, ...task }: Task, { race, best }: Choice): object {
  const writes = task.writable || task.owns || task.verify || task.worktree || task.reviewer;
  if (!race && !best && task.land !== false && (writes || agents.some((agent) => agent.impliedRights?.(task).write))) {
    throw refuse(
      'Each agent would land its own version of the same work.',
      'Add --race or --best to land one, or --no-land to choose yourself.',
    );
  }
  const tasks = agents.map((agent, index) => {
    const id = agents.indexOf(agent) === agents.lastIndexOf(agent) ? agent.name : `${agent.name}-${index + 1}`;
    return { ...task, id, agent: agent.name };
  });
  return { tasks, race, best, background, working_directory };
}

export async function runTask(typed: string | undefined, options: RunOptions): Promise<void> {
  const { agent: names = ['local'], json, stdin, race, best, ...flags } = options;
  const caller = cliCaller();
  const config = configFor(caller.project, caller);
  const listed = names.flatMap((name) => name.split(','));
  const known = new Map(listed.map((name) => [name, findAgent(name, config)]));
  const agents = listed.map((name) => known.get(name) as Agent);
  const [first] = agents as [Agent];
  if ((race || best) && agents.length === 1)
    throw refuse(`${race ? '--race' : '--best'} needs several agents.`, 'Give --agent once for each.');
  requireFlagsFit(agents, Object.keys(flags).map(fieldOf));

  const task = parseArguments(askSchema(first), { ...flags, prompt: await typedOrPiped(typed, 'task', { stdin }) });
  if (agents.length > 1)
    return (await import('./run-batch.ts')).runBatch(batchOf(agents, task, { race, best }), { json });
  if (task.background) return startInBackground(`ask_${first.name}`, task, { json });
  await printWhenEnded(await jobs.start(first.name, task, caller), { json });
}
