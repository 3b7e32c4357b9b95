import type { Backend } from '../../agents/agent.ts';

interface Slot {
  backend: Backend;
  release(): void;
}

const busy = new Map<string, number>();
const waiting = new Set<{ backends: Backend[]; grant(slot: Slot): void }>();

const loadOf = ({ name, slots }: Backend): number => (busy.get(name) ?? 0) / slots;

export const leastBusy = (backends: Backend[]): Backend | undefined =>
  backends.filter((backend) => loadOf(backend) < 1).sort((a, b) => loadOf(a) - loadOf(b))[0];

function occupy(backend: Backend): Slot {
  const count = (change: number): unknown => busy.set(backend.name, (busy.get(backend.name) ?? 0) + change);
  let held = true;
  count(1);
  return {
    backend,
    release() {
      if (!held) return;
      held = false;
      count(-1);
      serveNext();
    },
  };
}

function serveNext(): void {
  for (const waiter of waiting) {
    const backend = leastBusy(waiter.backends);
    if (!backend) continue;
    waiting.delete(waiter);
    waiter.grant(occupy(backend));
    return;
  }
}

/** Takes a slot in the least busy backend; when all are full, first come is first served. */
async function takeSlot(backends: Backend[], signal: AbortSignal): Promise<Slot> {
  signal.throwIfAborted();
  const free = leastBusy(backends);
  if (free) return occupy(free);
  return new Promise((resolve, reject) => {
    const giveUp = (): void => {
      waiting.delete(waiter);
      reject(signal.reason);
    };
    const waiter = {
      backends,
      grant(slot: Slot): void {
        signal.removeEventListener('abort', giveUp);
        resolve(slot);
      },
    };
    waiting.add(waiter);
    signal.addEventListener('abort', giveUp, { once: true });
  });
}

/** A job's hold on a slot, which it lends to others while it waits. */
export class HeldSlot {
  #slot?: Slot;
  #waits = 0;

  get backend(): Backend | undefined {
    return this.#slot?.backend;
  }

  async take(backends: Backend[], signal: AbortSignal): Promise<void> {
    this.#slot = await takeSlot(backends, signal);
  }

  leave(): void {
    this.#slot?.release();
    this.#slot = undefined;
  }

  /** Once `deadline` has fired the slot is taken back even from a full backend: a reply that comes later is lost. */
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
    const slot = await takeSlot([backend], deadline).catch(() => occupy(backend));
    if (this.#waits > 0 || this.backend !== backend) return slot.release();
    this.#slot?.release();
    this.#slot = slot;
  }
}
