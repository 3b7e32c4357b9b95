import pLimit, { type LimitFunction } from 'p-limit';

// Without -np, llama.cpp's slots share one cache, and requests that each fit can fail together. Nothing that it reports
// tells this beforehand, so the number of requests at once is lowered when it happens.

const FORGET_AFTER_MS = 600_000;

const gates = new Map<string, { gate: LimitFunction; loweredAt: number }>();

/** Every request to the server at `root` goes through this. */
export function throttleOf(root: string): LimitFunction {
  const entry = gates.get(root) ?? { gate: pLimit(Number.POSITIVE_INFINITY), loweredAt: Number.POSITIVE_INFINITY };
  gates.set(root, entry);
  if (Date.now() - entry.loweredAt > FORGET_AFTER_MS) {
    entry.gate.concurrency = Number.POSITIVE_INFINITY;
    entry.loweredAt = Number.POSITIVE_INFINITY;
  }
  return entry.gate;
}

/** Call it from inside the gate. Requests that fail together, having started under one limit, lower it once. */
export function lowerConcurrency(root: string, limitAtStart: number): void {
  const gate = throttleOf(root);
  if (gate.concurrency !== limitAtStart) return;
  gate.concurrency = Math.max(1, Math.min(gate.activeCount, limitAtStart) - 1);
  gates.set(root, { gate, loweredAt: Date.now() });
}
