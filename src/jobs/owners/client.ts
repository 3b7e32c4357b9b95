import { addAbortSignal } from 'node:stream';
import { jsonOrUndefined, readLines } from '../../system/lines.ts';
import { ownersFolder } from '../../system/owner.ts';
import { connectWith } from '../../system/socket-client.ts';
import type { JobRecord } from '../state.ts';

export interface Message {
  text: string;
  from: string;
  /** The time until which it may wait for a job that takes no message just now. */
  until: number;
}

/** What one crewmesh process may ask of the one that owns a job. */
export type PeerRequest = { id: string } & (
  | { op: 'peek' | 'follow' | 'release' }
  | { op: 'kill'; by: string }
  | ({ op: 'message' } & Message)
);

export interface PeerReply {
  record?: JobRecord;
  accepted?: boolean;
}

export const ACCESS_FILE = 'ticket';

/** Yields the owner's replies. An owner that is gone yields none: the store then tells what became of the job. */
export async function* askOwner(owner: string, request: PeerRequest, signal?: AbortSignal): AsyncGenerator<PeerReply> {
  try {
    const socket = connectWith(ownersFolder(owner, ACCESS_FILE));
    if (signal) addAbortSignal(signal, socket);
    socket.write(`${JSON.stringify(request)}\n`);
    for await (const line of readLines(socket)) yield (jsonOrUndefined(line) ?? {}) as PeerReply;
  } catch {
    return;
  }
}

export async function askOwnerOnce(
  owner: string,
  request: PeerRequest,
  signal?: AbortSignal,
): Promise<PeerReply | undefined> {
  for await (const reply of askOwner(owner, request, signal)) return reply;
  return undefined;
}
