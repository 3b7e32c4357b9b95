import { isDeepStrictEqual } from 'node:util';
import { parse } from 'jsonc-parser';
import { type Config, configSchema } from './schema.ts';

// Nothing in a project's file counts until it is trusted, except for a lower budget. Any edit ends the trust, and that
// must not let jobs spend without limit.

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

/** The user's config, with the budget of an untrusted file where that is lower. */
export function withinBudgetOf<Own extends Config>(text: string, own: Own): Own & { passedOver: string[] } {
  const written = settingsIn(text);
  const budget = configSchema.shape.budget.safeParse(written.budget).data;
  const config = { ...own };
  for (const unit of ['tokens', 'usd'] as const) {
    const limit = budget?.[unit];
    if (limit) config.budget = { ...config.budget, [unit]: Math.min(limit, own.budget?.[unit] ?? limit) };
  }

  const holds = (wanted: unknown, actual: unknown): boolean =>
    wanted?.constructor === Object
      ? Object.entries(wanted as object).every(([key, value]) => (actual as Record<string, unknown>)?.[key] === value)
      : isDeepStrictEqual(wanted, actual);
  const isPassedOver = (key: string): boolean =>
    !NEEDS_NO_NOTE.test(key) && !holds(written[key], config[key as keyof Config]);
  return { ...config, passedOver: Object.keys(written).filter(isPassedOver) };
}
