import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { inherited, isAlive, listProcesses, type ProcessEntry, type ProcessId } from './process-table.ts';

/** Every process we start carries this variable, and so do the daemons it leaves behind. */
export const TREE_VARIABLE = 'CREWMESH_TREE';

export interface Tree extends ProcessId {
  mark: string;
}

const GRACE_MS = 2000;

/** The root, its group, whatever carries its mark, and all their descendants: CLIs give commands groups of their own. */
function membersOf(tree: Tree, known: ProcessId[]): ProcessEntry[] {
  const table = listProcesses().filter(({ pid }) => pid !== process.pid);
  const pidWasReused = table.some(({ pid, started }) => pid === tree.pid && started !== tree.started);
  const members = table.filter(
    (entry) =>
      known.some(({ pid, started }) => pid === entry.pid && started === entry.started) ||
      (entry.group === tree.pid && !pidWasReused && known.length > 0) ||
      inherited(entry, `${TREE_VARIABLE}=${tree.mark}`, tree),
  );
  for (const member of members) {
    members.push(...table.filter((entry) => entry.parent === member.pid && !members.includes(entry)));
  }
  return members;
}

function signalAll(members: ProcessId[], signal: NodeJS.Signals): void {
  for (const { pid } of members) {
    try {
      process.kill(pid, signal);
    } catch {
      // It ended by itself meanwhile.
    }
  }
}

/** Only a parent is told of an exit, so the rest of a tree has to be looked at. */
async function allGone(members: ProcessId[]): Promise<void> {
  const start = Date.now();
  for (let waited = 0; waited < GRACE_MS && members.some(isAlive); waited = Date.now() - start)
    await sleep(1 + waited / 8);
}

function taskkill(pid: number): Promise<void> {
  const program = join(process.env.SystemRoot ?? 'C:\\Windows', 'System32', 'taskkill.exe');
  return new Promise((resolve) =>
    execFile(program, ['/PID', String(pid), '/T', '/F'], { windowsHide: true }, () => resolve()),
  );
}

/**
 * Ends a process and all it started: gently, so that CLIs clean up, then by force. `justEnded` vouches that the root's
 * pid cannot have been reused yet, so that its group still means its children.
 */
export async function endTree(tree: Tree, justEnded = false, gently: NodeJS.Signals = 'SIGTERM'): Promise<void> {
  if (process.platform === 'win32') return isAlive(tree) ? taskkill(tree.pid) : undefined;
  let members: ProcessId[] = justEnded || isAlive(tree) ? [tree] : [];
  // Looking again after each signal catches what was forked in between.
  for (const signal of [gently, 'SIGKILL', 'SIGKILL'] as const) {
    members = membersOf(tree, members);
    if (members.length === 0) return;
    signalAll(members, signal);
    await allGone(members);
  }
}
