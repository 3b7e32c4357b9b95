import { type FSWatcher, mkdirSync, renameSync, rmdirSync, rmSync, watch, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { errnoOf } from './errors.ts';
import { listFolder, makePrivateFolder } from './files.ts';
import { isOwnerAlive, ownerId } from './owner.ts';

// A lock is a folder that holds one file, named after its holder. Renaming onto a folder succeeds only while that
// folder is missing or empty, and a dead holder's file can be removed by name, so no step can take a live lock.

let attempts = 0;

/** Takes the lock at `path` if no live process holds it, and gives the way to release it. */
export function tryLock(path: string): (() => void) | undefined {
  const name = `${ownerId()}.${++attempts}`;
  const bid = `${path}.${name}`;
  const clear = (holder: string): void => {
    rmSync(join(path, holder), { force: true });
    try {
      rmdirSync(path);
    } catch {
      // Someone else has taken it, or cleared it, already.
    }
  };
  for (const holder of listFolder(path)) {
    if (isOwnerAlive(holder)) return undefined;
    clear(holder);
  }
  makePrivateFolder(dirname(path));
  mkdirSync(bid);
  try {
    writeFileSync(join(bid, name), '');
    renameSync(bid, path);
    return () => clear(name);
  } catch (error) {
    rmSync(bid, { recursive: true, force: true });
    if (['ENOTEMPTY', 'EEXIST', 'EPERM'].includes(errnoOf(error) ?? '')) return undefined;
    throw error;
  }
}

/** Wakes when the holder lets go. A holder that dies sends no event, hence the timer. */
function released(path: string): Promise<void> {
  return new Promise((resolve) => {
    let watcher: FSWatcher | undefined;
    const wake = (): void => {
      clearTimeout(timer);
      watcher?.close();
      resolve();
    };
    const timer = setTimeout(wake, 1000);
    try {
      watcher = watch(path, wake).on('error', wake);
    } catch {
      // The lock has gone already, or the system has no watcher left and the timer has to do.
    }
    if (listFolder(path).length === 0) wake();
  });
}

const queues = new Map<string, Promise<unknown>>();

/** Runs `work` while no other caller, in this process or another, holds the lock at `path`. */
export function withLock<T>(path: string, work: () => Promise<T>): Promise<T> {
  const run = async (): Promise<T> => {
    let release = tryLock(path);
    while (!release) release = await released(path).then(() => tryLock(path));
    return work().finally(release);
  };
  const result = (queues.get(path) ?? Promise.resolve()).then(run, run);
  const forget = (): boolean => queues.get(path) === result && queues.delete(path);
  queues.set(path, result);
  result.then(forget, forget);
  return result;
}
