import { once } from 'node:events';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { readLines } from '../../system/lines.ts';
import { ownFolder } from '../../system/owner.ts';
import { grantAccess } from '../../system/socket-server.ts';
import { type Job, liveJob } from '../job.ts';
import { releaseConversation } from '../run/warm.ts';
import { Ending, isFinished } from '../state.ts';
import { ACCESS_FILE, type Message, type PeerReply, type PeerRequest } from './client.ts';

export const killedBy = (name: string): Ending =>
  new Ending('killed', `Killed by ${name}. message_job takes it up again.`);

function endedOrReopened(job: Job, until: number): Promise<void> {
  return new Promise((resolve) => {
    const refusing = job.receive;
    const settle = (): void => {
      unwatch();
      clearTimeout(timer);
      resolve();
    };
    const unwatch = job.watch(() => {
      if (isFinished(job.record) || job.receive !== refusing) settle();
    });
    const timer = setTimeout(settle, until - Date.now());
  });
}

/**
 * A run that is landing or being stopped takes no message. It then either goes back to its agent and takes it after
 * all, or ends, so that the message can be a follow-up.
 */
export async function handOver(job: Job, { text, from, until }: Message): Promise<boolean> {
  while (!isFinished(job.record)) {
    if (job.receive(text, from)) return true;
    if (Date.now() >= until) break;
    await endedOrReopened(job, until);
  }
  return false;
}

async function respond(request: PeerRequest, socket: Socket): Promise<void> {
  const send = (reply: PeerReply): boolean => socket.write(`${JSON.stringify(reply)}\n`);
  const job = liveJob(request.id);
  let accepted: boolean | undefined;
  if (request.op === 'release') await releaseConversation(request.id);
  if (request.op === 'kill') await job?.stop(killedBy(request.by));
  if (request.op === 'message') accepted = job !== undefined && (await handOver(job, request));
  if (request.op === 'follow' && job) {
    send({ record: job.record });
    const unwatch = job.watch(() => send({ record: job.record }));
    await Promise.race([job.finished, once(socket, 'close')]).finally(unwatch);
  }
  send({ record: job?.record, accepted });
}

async function serve(socket: Socket): Promise<void> {
  for await (const line of readLines(socket)) {
    respond(JSON.parse(line), socket).then(
      () => socket.end(),
      () => socket.destroy(),
    );
  }
}

let serving = false;

/** Lets other servers and the command line reach this process's jobs. */
export function servePeers(): void {
  if (serving) return;
  try {
    grantAccess(join(ownFolder(), ACCESS_FILE), (socket) => void serve(socket).catch(() => socket.destroy()));
    serving = true;
  } catch {
    // On a full disk the job still runs for its own caller, and its reply says that it was not stored.
  }
}
