import { existsSync, rmdirSync } from 'node:fs';
import { join } from 'node:path';

// Whenever a writer's sandbox runs, Codex makes these folders so as to mount them read-only. It
// leaves them behind if it is cut short.

const NAMES = ['.agents', '.aws', '.codex', '.git'];

/** Kept across conversations, since one may begin while another's placeholders are there. */
const seenMissing = new Set<string>();
const atWork = new Map<string, number>();

function removeIfEmpty(path: string): void {
  try {
    rmdirSync(path);
  } catch {
    // It is not there, or someone has put it to use.
  }
}

/** Call before Codex gets to work in `folder`, and the result when it has stopped. The last to stop tidies up. */
export function expectPlaceholders(folder: string): () => void {
  const paths = NAMES.map((name) => join(folder, name));
  for (const path of paths) if (!existsSync(path)) seenMissing.add(path);
  atWork.set(folder, (atWork.get(folder) ?? 0) + 1);
  return () => {
    const others = (atWork.get(folder) ?? 1) - 1;
    atWork.set(folder, others);
    if (others === 0) paths.filter((path) => seenMissing.delete(path)).forEach(removeIfEmpty);
  };
}
