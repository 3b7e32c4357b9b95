import { rmSync, writeFileSync } from 'node:fs';
import { digest, makePrivateFolder, readText } from '../system/files.ts';
import { stateFolder } from '../system/locations.ts';
import type { HookEvent } from './hook-event.ts';

// A note names the one hook process that may wake a session for a job. A lead that turns to the job by itself removes
// the note, and so is not woken for news that it already has.

const noteFor = ({ session_id }: HookEvent, jobId: string): string => stateFolder('wakes', digest(session_id + jobId));

const jobsNamedIn = ({ tool_input }: HookEvent): string[] =>
  [tool_input?.job_id ?? [], tool_input?.job_ids ?? []].flat();

/** A wait for any of several jobs tells the lead of only one, so the others keep their watchers. */
export function standDown(event: HookEvent): void {
  if (!event.tool_input?.any) for (const id of jobsNamedIn(event)) rmSync(noteFor(event, id), { force: true });
}

/** The jobs that a call has left running, which this process now watches. */
export function takeWatch(event: HookEvent): string[] {
  if (event.tool_input?.any) return [];
  const { tool_response: response = '' } = event;
  const reply = typeof response === 'string' ? response : response.map(({ text }) => text).join('\n');
  const named = jobsNamedIn(event);
  const ids = [...reply.matchAll(/^job_[a-z0-9]{8}(?= (?:running|queued))/gm)]
    .filter((line) => line.index === 0 || named.includes(line[0]))
    .map(([id]) => id);
  for (const id of ids) {
    makePrivateFolder(stateFolder('wakes'));
    writeFileSync(noteFor(event, id), String(process.pid));
  }
  return ids;
}

/** Ends the watch on a job, and says whether it was still this process's. */
export function endWatch(event: HookEvent, jobId: string): boolean {
  const isOurs = readText(noteFor(event, jobId)) === String(process.pid);
  if (isOurs) rmSync(noteFor(event, jobId), { force: true });
  return isOurs;
}
