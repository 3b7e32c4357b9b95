// What a test imports. Everything made here is cleaned up when the test ends.
import { onTestFinished } from 'vitest';
import { createWorld } from './world.ts';

export * from './hosts.ts';
export * from './model.ts';
export * from './moves.ts';
export * from './needs.ts';
export * from './opencode.ts';
export * from './pi.ts';
export * from './world.ts';

export async function startWorld(options) {
  const world = await createWorld(options);
  onTestFinished(() => world.close());
  return world;
}

/** A world with a host already connected: `crew.call(tool, input)`. */
export async function startCrew({ host, ...options } = {}) {
  const world = await startWorld(options);
  const connection = await world.connect(host);
  return Object.assign(world, { host: connection, call: connection.call });
}
