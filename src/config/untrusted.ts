import { isDeepStrictEqual } from 'node:util';
import { parse } from 'jsonc-parser';
import { type Config, configSchema, DEFAULT_SLOTS } from './schema.ts';

// A project's file that nobody has trusted cannot give a job anything, but it can lower the user's limits.

const LIMITS = ['maxDepth', 'maxJobsPerTree', 'idleProcesses'] as const;

/** A task that needs one of the first five is refused, and the others never count in a project's file. */
const NEEDS_NO_NOTE = /^(providers|workers|defaultWorker|agents|verify|\$schema|version|allow|boss)$/;

/** As much as can be read of it. */
function settingsIn(text: string): Record<string, unknown> {
  try {
    const written: unknown = parse(text);
    // Through JSON, so that its objects are plain ones.
    return written && typeof written === 'object' && !Array.isArray(written) ? JSON.parse(JSON.stringify(written)) : {};
  } catch {
    // It is nested too deeply.
    return {};
  }
}

/** The user's config, lowered to the limits in an untrusted file. */
export function withinLimitsOf<Own extends Config>(text: string, own: Own): Own & { passedOver: string[] } {
  const written = settingsIn(text);
  const valid = <Key extends keyof Config>(key: Key): Config[Key] | undefined =>
    configSchema.shape[key].safeParse(written[key] ?? null).data as Config[Key] | undefined;
  const config = { ...own, agentConcurrency: { ...own.agentConcurrency } };
  for (const key of LIMITS) config[key] = Math.min(own[key], valid(key) ?? Infinity);
  for (const unit of ['tokens', 'usd'] as const) {
    const limit = valid('budget')?.[unit];
    if (limit) config.budget = { ...config.budget, [unit]: Math.min(limit, own.budget?.[unit] ?? limit) };
  }
  for (const [agent, slots] of Object.entries(valid('agentConcurrency') ?? {})) {
    if (slots < (own.agentConcurrency[agent] ?? DEFAULT_SLOTS)) config.agentConcurrency[agent] = slots;
  }

  const holds = (wanted: unknown, actual: unknown): boolean =>
    wanted?.constructor === Object
      ? Object.entries(wanted as object).every(([key, value]) => (actual as Record<string, unknown>)?.[key] === value)
      : isDeepStrictEqual(wanted, actual);
  const isPassedOver = (key: string): boolean =>
    !NEEDS_NO_NOTE.test(key) && !holds(written[key], config[key as keyof Config]);
  return { ...config, passedOver: Object.keys(written).filter(isPassedOver) };
}
