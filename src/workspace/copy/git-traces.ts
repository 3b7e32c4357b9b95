import { lstatSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { orNothing } from '../../system/files.ts';
import { asRecords, recordsOf } from '../../system/git.ts';

// A file that git has removed looks like one that the agent deleted on purpose. So hooks in a copy's repo keep lists of
// paths, in the repo's folder, which tell the two apart.

/** Is there once git has restored files, and lists those that were missing right after that. */
export const CHECKED_OUT = 'CHECKED_OUT';
/** What the index held when git last wrote to the working tree. */
const LAST_WRITTEN = 'LAST_WRITTEN';
/** What has been untracked at some time, so that `git clean` could take it. */
const UNTRACKED = 'UNTRACKED';

const HOOKS = {
  'post-checkout': `test "$3" = 1 && exit
git ls-files -z --deleted >> "$lists/${CHECKED_OUT}"
git ls-files -z > "$lists/${LAST_WRITTEN}"`,
  'post-index-change': `test "$1" = 1 && git ls-files -z > "$lists/${LAST_WRITTEN}"
git ls-files -z --others --exclude-standard >> "$lists/${UNTRACKED}"`,
};

export function addHooks(gitDir: string): void {
  for (const [name, commands] of Object.entries(HOOKS)) {
    const script = `#!/bin/sh\nexec 2>/dev/null\nlists=\${0%/*}/..\n${commands}\nexit 0\n`;
    writeFileSync(join(gitDir, 'hooks', name), script, { mode: 0o755 });
  }
}

/** For the files that are untracked from the start. */
export const noteUntracked = (gitDir: string, paths: string[]): void =>
  writeFileSync(join(gitDir, UNTRACKED), asRecords(paths));

/** A test of whether git may have removed a file that is gone, by its path in the repo. */
export function removedByGit(gitDir: string): (path: string) => boolean {
  // The agent may have left anything there.
  const [missing, written, untracked] = [CHECKED_OUT, LAST_WRITTEN, UNTRACKED]
    .map((name) => join(gitDir, name))
    .map((file) => orNothing(() => (lstatSync(file).isFile() ? new Set(recordsOf(readFileSync(file))) : undefined)));
  return (path) => Boolean(missing?.has(path) || untracked?.has(path) || (written && !written.has(path)));
}
