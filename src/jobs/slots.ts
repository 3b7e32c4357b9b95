import type { Lane } from '../agents/agent.ts';

interface Slot {
  lane: Lane;
  release(): void;
}

const busy = new Map<string, number>();
const waiting = new Set<{ lanes: Lane[]; grant(slot: Slot): void }>();

const loadOf = ({ name, slots }: Lane): number => (busy.get(name) ?? 0) / slots;

export const leastBusy = (lanes: Lane[]): Lane | undefined =>
  lanes.filter((lane) => loadOf(lane) < 1).sort((a, b) => loadOf(a) - loadOf(b))[0];

function occupy(lane: Lane): Slot {
  const count = (change: number): unknown => busy.set(lane.name, (busy.get(lane.name) ?? 0) + change);
  let held = true;
  count(1);
  return {
    lane,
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
    const lane = leastBusy(waiter.lanes);
    if (!lane) continue;
    waiting.delete(waiter);
    waiter.grant(occupy(lane));
    return;
  }
}

/** Takes a slot in the least busy lane; when all are full, first come is first served. */
async function takeSlot(lanes: Lane[], signal: AbortSignal): Promise<Slot> {
  signal.throwIfAborted();
  const free = leastBusy(lanes);
  if (free) return occupy(free);
  return new Promise((resolve, reject) => {
    const giveUp = (): void => {
      waiting.delete(waiter);
      reject(signal.reason);
    };
    const waiter = {
      lanes,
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
export class Seat {
  #slot?: Slot;
  #waits = 0;

  get lane(): Lane | undefined {
    return this.#slot?.lane;
  }

  async take(lanes: Lane[], signal: AbortSignal): Promise<void> {
    this.#slot = await takeSlot(lanes, signal);
  }

  leave(): void {
    this.#slot?.release();
    this.#slot = undefined;
  }

  /** Once `deadline` has fired the slot is taken back even from a full lane: a reply that comes later is lost. */
  async lendDuring<T>(wait: () => Promise<T>, deadline: AbortSignal): Promise<T> {
    const lent = this.#slot;
    this.#waits++;
    lent?.release();
    try {
      return await wait();
    } finally {
      if (--this.#waits === 0 && lent) await this.#takeBack(lent.lane, deadline);
    }
  }

  async #takeBack(lane: Lane, deadline: AbortSignal): Promise<void> {
    const slot = await takeSlot([lane], deadline).catch(() => occupy(lane));
    if (this.#waits > 0 || this.lane !== lane) return slot.release();
    this.#slot?.release();
    this.#slot = slot;
  }
}
