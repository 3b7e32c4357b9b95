import { addAbortSignal } from 'node:stream';
import { jsonOrUndefined, readLines } from '../../system/lines.ts';
import { describeOwner, heldUpBy, ownersFolder } from '../../system/owner.ts';
import { connectWith } from '../../system/socket-client.ts';
import type { JobRecord } from '../record.ts';

export interface Message {
  text: string;
  from: string;
  /** The time until which it may wait for a job whose inbox is closed. */
  until: number;
}

/** What one crewmesh process may ask of the one that owns a job. */
export type OwnerRequest = { id: string } & (
  | { op: 'peek' | 'follow' | 'release' }
  | { op: 'kill'; by: string }
  | { op: 'task-changed'; task: string }
  | ({ op: 'message' } & Message)
);

export interface OwnerReply {
  record?: JobRecord;
  accepted?: boolean;
}

export const ACCESS_FILE = 'ticket';

/** Ending a job takes a few seconds at most, so an owner that is silent for this long is stuck. */
const PATIENCE_MS = 30_000;
const LOOK_EVERY_MS = 500;

/** Yields the owner's replies. An owner that is gone yields none: the store then tells what became of the job. */
export async function* askOwner(
  owner: string,
  request: OwnerRequest,
  signal?: AbortSignal,
): AsyncGenerator<OwnerReply> {
  try {
    const socket = connectWith(ownersFolder(owner, ACCESS_FILE));
    if (signal) addAbortSignal(signal, socket);
    socket.write(`${JSON.stringify(request)}\n`);
    for await (const line of readLines(socket)) yield (jsonOrUndefined(line) ?? {}) as OwnerReply;
  } catch {
    return;
  }
}

export async function askOwnerOnce(
  owner: string,
  request: OwnerRequest,
  signal?: AbortSignal,
): Promise<OwnerReply | undefined> {
  for await (const reply of askOwner(owner, request, signal)) return reply;
  return undefined;
}

/** Has the owner do something. Throws, naming the owner, if it is suspended or stays silent. */
export async function tellOwner(
  owner: string,
  request: OwnerRequest,
  signal?: AbortSignal,
): Promise<OwnerReply | undefined> {
  // Checked first, because a suspended owner would still carry the request out when it is resumed.
  if (describeOwner(owner).isSuspended) throw heldUpBy(describeOwner(owner));
  const deadline = (request.op === 'message' ? request.until : Date.now()) + PATIENCE_MS;
  const stuck = new AbortController();
  const look = setInterval(
    () => (Date.now() > deadline || describeOwner(owner).isSuspended) && stuck.abort(),
    LOOK_EVERY_MS,
  );
  const reply = await askOwnerOnce(owner, request, AbortSignal.any([stuck.signal, ...(signal ? [signal] : [])]));
  clearInterval(look);
  if (reply) return reply;
  signal?.throwIfAborted();
  if (stuck.signal.aborted) throw heldUpBy(describeOwner(owner));
  return undefined;
}
