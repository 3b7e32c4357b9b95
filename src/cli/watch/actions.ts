import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { launcherScript } from '../../system/locations.ts';

/**
 * Runs `crewmesh apply` or `undo`, and gives what it says. It is a process of its own, since quitting the view must
 * not cut it short, and since it stays for any batch that resumes.
 */
export function moveInBackground(direction: 'apply' | 'undo', id: string): Promise<string> {
  const child = spawn(process.execPath, [launcherScript(), direction, id], {
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
    windowsHide: true,
  });
  for (const handle of [child, child.stdout as Socket, child.stderr as Socket]) handle.unref();
  let complaint = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    complaint = text.replace(/^crewmesh: /, '');
  });
  return new Promise((resolve, reject) => {
    child.stdout.setEncoding('utf8').on('data', resolve);
    child.on('error', reject).on('close', () => resolve(complaint));
  });
}
