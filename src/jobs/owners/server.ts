import { once } from 'node:events';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { readLines } from '../../system/lines.ts';
import { ownFolder } from '../../system/owner.ts';
import { grantAccess } from '../../system/socket-server.ts';
import { deliver } from '../run/inbox.ts';
import { ending } from '../state.ts';
import { ACCESS_FILE, type OwnerReply, type OwnerRequest } from './client.ts';
import type { Owner } from './owner.ts';

async function respond(owner: Owner, request: OwnerRequest, socket: Socket): Promise<void> {
  const send = (reply: OwnerReply): boolean => socket.write(`${JSON.stringify(reply)}\n`);
  const { run } = owner.job(request.id);
  let accepted: boolean | undefined;
  if (request.op === 'release') await owner.conversations.release(request.id);
  if (request.op === 'kill') await run?.stop(ending.killed(request.by));
  if (request.op === 'task-changed') accepted = run?.taskChanged(request.task);
  if (request.op === 'message') accepted = run !== undefined && (await deliver(run, request));
  if (request.op === 'follow' && run) {
    send({ record: run.record });
    const unwatch = run.watch(() => send({ record: run.record }));
    await Promise.race([run.finished, once(socket, 'close')]).finally(unwatch);
  }
  send({ record: run?.record, accepted });
}

async function serve(owner: Owner, socket: Socket): Promise<void> {
  for await (const line of readLines(socket)) {
    respond(owner, JSON.parse(line), socket).then(
      () => socket.end(),
      () => socket.destroy(),
    );
  }
}

/** Says whether it listens. On a full disk it does not, and a job still runs for its own caller. */
export function serveOtherProcesses(owner: Owner): boolean {
  try {
    grantAccess(join(ownFolder(), ACCESS_FILE), (socket) => void serve(owner, socket).catch(() => socket.destroy()));
    return true;
  } catch {
    return false;
  }
}
