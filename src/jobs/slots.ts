import type { Lane } from '../agents/agent.ts';

export interface Slot {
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
export async function takeSlot(lanes: Lane[], signal: AbortSignal): Promise<Slot> {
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
