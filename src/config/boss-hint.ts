import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { configFolder } from '../system/locations.ts';

/**
 * False only where boss mode is certainly off. Its hook runs on every prompt and edit, so the launcher asks this before
 * it loads anything else.
 */
export function bossMayBeOn(): boolean {
  if (process.env.CREWMESH_BOSS) return true;
  try {
    return /"boss"(?!\s*:\s*false)/.test(readFileSync(join(configFolder(), 'config.json'), 'utf8'));
  } catch {
    return false;
  }
}
