import { CREWMESH } from '../rig/index.ts';

export const STATE = '~/.local/state/crewmesh';

export const recordOf = (world, id) => JSON.parse(world.read(`${STATE}/jobs/${id}/record.json`));

/** The detached server that owns a job. */
export const ownerPid = (world, id) => Number.parseInt(recordOf(world, id).owner, 10);

export const servers = (world) => world.processes().filter(({ command }) => command.endsWith(`${CREWMESH} serve`));

export const sleepers = (world) => world.processes().filter(({ command }) => /^sleep \d+/.test(command));

/** { taskId: { id, status } } from a batch's reply. */
export const tasksIn = ({ text }) =>
  Object.fromEntries(
    [...text.matchAll(/^(job_\w{8}) (\w+) · task (\S+)/gm)].map(([, id, status, task]) => [task, { id, status }]),
  );

export const statusesIn = (reply) =>
  Object.fromEntries(Object.entries(tasksIn(reply)).map(([task, { status }]) => [task, status]));

/** How often the model's latest request holds `text`. */
export const timesSeen = (world, text) => JSON.stringify(world.model.requests.at(-1).body).split(text).length - 1;

export const COLD = { idleProcesses: 0 };
