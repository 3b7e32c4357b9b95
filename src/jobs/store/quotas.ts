import { rmSync } from 'node:fs';
import type { Backend } from '../../agents/agent.ts';
import type { WorkerProfile } from '../../config/schema.ts';
import { digest, makePrivateFolder, readText, writeAtomic } from '../../system/files.ts';
import { stateFolder } from '../../system/locations.ts';

// A quota that one process found spent is remembered for all, so that fallbacks and pools do not try it again.

const UNKNOWN_RESET_MS = 5 * 60_000;

/** Whose quota it is. A profile's variables may hold another login, and each model may have a limit of its own. */
export interface Account {
  backend: Backend;
  profile?: WorkerProfile;
  model?: string;
}

function fileOf({ backend, profile, model = profile?.model }: Account): string {
  const env = profile && 'agent' in profile ? profile.env : undefined;
  return stateFolder('quotas', digest(JSON.stringify([backend.name, env ?? {}, model])));
}

/** When its quota comes back, if it is spent. */
export function spentUntil(account: Account): number | undefined {
  const until = Number(readText(fileOf(account)));
  return until > Date.now() ? until : undefined;
}

export function rememberSpent(account: Account, resetsAt = Date.now() + UNKNOWN_RESET_MS): void {
  makePrivateFolder(stateFolder('quotas'));
  writeAtomic(fileOf(account), String(resetsAt));
}

export const forgetSpent = (account: Account): void => rmSync(fileOf(account), { force: true });
