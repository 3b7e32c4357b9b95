import { type FSWatcher, rmSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Backend } from '../../agents/agent.ts';
import { digest, listFolder, makePrivateFolder } from '../../system/files.ts';
import { stateFolder } from '../../system/locations.ts';
import { tryLock } from '../../system/lock.ts';
import { describeOwner, isOwnerAlive, ownerId } from '../../system/owner.ts';

// A slot is a numbered lock in its backend's folder, so the limits hold for all of a user's servers together.

interface Slot {
  backend: Backend;
  release(): void;
}

interface Waiter {
  backends: Backend[];
  grant(slot: Slot): void;
}

/** A holder that dies or is suspended sends no event. */
const LOOK_EVERY_MS = 1000;
/** How long a freed slot is left for another server that waits, so that a long queue here cannot starve it. */
const GIVE_WAY_MS = 50;
const WAITING = 'waiting-';

const folderOf = (name: string): string => stateFolder('slots', digest(name));

const othersWaitFor = (name: string): boolean =>
  listFolder(folderOf(name))
    .flatMap((entry) => (entry.startsWith(WAITING) ? [entry.slice(WAITING.length)] : []))
    .some((owner) => owner !== ownerId() && isOwnerAlive(owner));

const loadOf = ({ name, slots }: Backend): number =>
  listFolder(folderOf(name)).filter((entry) => /^\d+$/.test(entry)).length / slots;

/** On a full disk the limit still holds within this process. */
function lockOrIgnore(path: string): (() => void) | undefined {
  try {
    return tryLock(path);
  } catch {
    return () => {};
  }
}

/** Tells other servers that this one waits for the backend, and wakes it when they let go. Gives the way to stop. */
function watchBackend(name: string, wake: () => void): () => void {
  const note = join(folderOf(name), WAITING + ownerId());
  const timer = setInterval(wake, LOOK_EVERY_MS);
  let watcher: FSWatcher | undefined;
  try {
    makePrivateFolder(folderOf(name));
    writeFileSync(note, '');
    watcher = watch(folderOf(name), wake).on('error', wake);
  } catch {
    // The timer has to do.
  }
  return () => {
    clearInterval(timer);
    watcher?.close();
    rmSync(note, { force: true });
  };
}

/** Hands out slots, first come first served, each on the least busy of the backends that its job can use. */
export class Slots {
  /** The numbers that this process holds, by backend. */
  readonly #held = new Map<string, Set<number>>();
  readonly #waiters = new Set<Waiter>();
  readonly #watched = new Map<string, () => void>();
  readonly #givingWay = new Set<string>();

  tryTake(backends: Backend[]): Slot | undefined {
    const byLoad = backends.length > 1 ? backends.toSorted((a, b) => loadOf(a) - loadOf(b)) : backends;
    for (const backend of byLoad) {
      const slot = this.#lock(backend);
      if (slot) return slot;
    }
    return undefined;
  }

  async take(backends: Backend[], signal: AbortSignal): Promise<Slot> {
    signal.throwIfAborted();
    const free = this.tryTake(backends);
    if (free) return free;
    return new Promise((resolve, reject) => {
      const giveUp = (): void => {
        this.#waiters.delete(waiter);
        if (this.#waiters.size === 0) this.#serve();
        reject(signal.reason);
      };
      const waiter: Waiter = {
        backends,
        grant(slot) {
          signal.removeEventListener('abort', giveUp);
          resolve(slot);
        },
      };
      this.#waiters.add(waiter);
      signal.addEventListener('abort', giveUp, { once: true });
      for (const { name } of backends.filter(({ name }) => !this.#watched.has(name))) {
        this.#watched.set(name, watchBackend(name, this.#serve));
      }
    });
  }

  #lock(backend: Backend): Slot | undefined {
    const { name } = backend;
    const held = this.#held.get(name) ?? new Set();
    if (held.size >= backend.slots || this.#givingWay.has(name)) return undefined;
    for (let number = 0, count = backend.slots; number < count; number++) {
      if (held.has(number)) continue;
      const path = join(folderOf(name), String(number));
      const unlock = lockOrIgnore(path);
      if (unlock) return this.#occupy(backend, held, number, unlock);
      // A suspended process uses nothing, and might hold its slot for days.
      if (listFolder(path).some((holder) => describeOwner(holder).isSuspended)) count++;
    }
    return undefined;
  }

  #occupy(backend: Backend, held: Set<number>, number: number, unlock: () => void): Slot {
    const { name } = backend;
    this.#held.set(name, held.add(number));
    let isHeld = true;
    const release = (): void => {
      if (!isHeld) return;
      isHeld = false;
      held.delete(number);
      unlock();
      if (this.#waiters.size > 0 && othersWaitFor(name)) {
        this.#givingWay.add(name);
        setTimeout(() => this.#givingWay.delete(name) && this.#serve(), GIVE_WAY_MS);
      } else this.#serve();
    };
    return { backend, release };
  }

  readonly #serve = (): void => {
    const full = new Set<string>();
    for (const waiter of this.#waiters) {
      const slot = this.tryTake(waiter.backends.filter(({ name }) => !full.has(name)));
      if (slot) {
        this.#waiters.delete(waiter);
        waiter.grant(slot);
      } else for (const { name } of waiter.backends) full.add(name);
    }
    for (const [name, stop] of this.#watched) {
      if (!full.has(name) && this.#watched.delete(name)) stop();
    }
  };
}

/** A job's hold on a slot, which it lends to others while it waits. */
export class HeldSlot {
  readonly #slots: Slots;
  #slot?: Slot;
  #waits = 0;

  constructor(slots: Slots) {
    this.#slots = slots;
  }

  get backend(): Backend | undefined {
    return this.#slot?.backend;
  }

  tryTake(backends: Backend[]): boolean {
    this.#slot = this.#slots.tryTake(backends);
    return this.#slot !== undefined;
  }

  async take(backends: Backend[], signal: AbortSignal): Promise<void> {
    this.#slot = await this.#slots.take(backends, signal);
  }

  leave(): void {
    this.#slot?.release();
    this.#slot = undefined;
  }

  /** Once `deadline` has fired the job goes on without a slot, since a reply that comes later is lost. */
  async lendDuring<T>(wait: () => Promise<T>, deadline: AbortSignal): Promise<T> {
    const lent = this.#slot;
    this.#waits++;
    lent?.release();
    try {
      return await wait();
    } finally {
      if (--this.#waits === 0 && lent) await this.#takeBack(lent.backend, deadline);
    }
  }

  async #takeBack(backend: Backend, deadline: AbortSignal): Promise<void> {
    const slot = this.#slots.tryTake([backend]) ?? (await this.#slots.take([backend], deadline).catch(() => undefined));
    if (!slot || this.#waits > 0 || this.backend !== backend) return slot?.release();
    this.#slot?.release();
    this.#slot = slot;
  }
}
