import { type FSWatcher, mkdirSync, renameSync, rmdirSync, rmSync, watch, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { errnoOf } from './errors.ts';
import { listFolder, makePrivateFolder } from './files.ts';
import { describeOwner, type Holder, heldUpBy, isOwnerAlive, ownedName } from './owner.ts';

// A lock is a folder that holds one file, named after its holder. Renaming onto a folder succeeds only while that
// folder is missing or empty, and a dead holder's file can be removed by name, so no step can take a live lock.

/** Takes the lock at `path` if no live process holds it, and gives the way to release it. */
export function tryLock(path: string): (() => void) | undefined {
  const name = ownedName();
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

export interface LockOptions {
  /** Ends the wait with the signal's reason. Once `work` has begun, it has no effect. */
  signal?: AbortSignal;
  /** How long one holder that is not suspended may keep the lock from us. Default: an hour. */
  timeoutMs?: number;
  /** Told who has the lock once the wait is long enough to show and whenever that changes; then undefined at its end. */
  onWait?: (holder: Holder | undefined) => void;
}

/** A holder that dies or is suspended sends no event, so it is looked at this often. */
const LOOK_EVERY_MS = 500;

/** Long enough for a user who pressed Ctrl-Z only to type `bg`. */
const SUSPENDED_TIMEOUT_MS = 5000;

/** Gives a check that reports the lock's holder, and throws once that holder has been waited for long enough. */
function holderCheck(path: string, { timeoutMs = 3_600_000, onWait }: LockOptions): () => void {
  let last: { name: string; isSuspended: boolean; since: number } | undefined;
  return () => {
    const [name] = listFolder(path);
    if (!name) return;
    const holder = describeOwner(name);
    // Unlike the wall clock, this one stands still while a laptop sleeps.
    const now = performance.now();
    if (last?.name !== name || last.isSuspended !== holder.isSuspended) {
      last = { name, isSuspended: holder.isSuspended, since: now };
      onWait?.(holder);
    }
    if (now - last.since >= Math.min(timeoutMs, holder.isSuspended ? SUSPENDED_TIMEOUT_MS : Infinity)) {
      throw heldUpBy(holder);
    }
  };
}

function watchLock(path: string, wake: () => void): FSWatcher | undefined {
  try {
    return watch(path, wake).on('error', wake);
  } catch {
    // The lock has gone already, or the system has no watcher left and the timer has to do.
    return undefined;
  }
}

/** Waits for the callers `ahead` in this process, then for other processes. Gives the way to release the lock. */
async function acquire(path: string, ahead: Promise<unknown> | undefined, options: LockOptions): Promise<() => void> {
  const { signal, onWait } = options;
  const checkHolder = holderCheck(path, options);
  let isFirst = !ahead;
  let isCheckDue = false;
  let hasChecked = false;
  let watcher: FSWatcher | undefined;
  let resume = (): void => {};
  const wake = (): void => resume();
  const timer = setInterval(() => {
    isCheckDue = true;
    wake();
  }, LOOK_EVERY_MS);
  void ahead?.then(() => {
    isFirst = true;
    wake();
  });
  signal?.addEventListener('abort', wake);
  try {
    for (;;) {
      const woken = new Promise<void>((resolve) => {
        resume = resolve;
      });
      signal?.throwIfAborted();
      if (isFirst) {
        const release = tryLock(path);
        if (release) return release;
        watcher?.close();
        watcher = watchLock(path, wake);
        if (listFolder(path).length === 0) wake();
      }
      if (isCheckDue) {
        [isCheckDue, hasChecked] = [false, true];
        checkHolder();
      }
      await woken;
    }
  } finally {
    clearInterval(timer);
    watcher?.close();
    signal?.removeEventListener('abort', wake);
    if (hasChecked) onWait?.(undefined);
  }
}

/** For each lock, a promise that all of this process's callers so far have left. They take it in the order they came. */
const queues = new Map<string, Promise<unknown>>();

/**
 * Runs `work` while no other caller, in this process or another, holds the lock at `path`. A wait that is given up
 * throws a CrewError with the code `busy`, which names the holder.
 */
export async function withLock<T>(path: string, work: () => Promise<T>, options: LockOptions = {}): Promise<T> {
  const ahead = queues.get(path);
  const result = acquire(path, ahead, options).then(async (release) => {
    try {
      return await work();
    } finally {
      release();
    }
  });
  const allLeft: Promise<unknown> = Promise.allSettled([ahead, result]).then(
    () => queues.get(path) === allLeft && queues.delete(path),
  );
  queues.set(path, allLeft);
  return result;
}
