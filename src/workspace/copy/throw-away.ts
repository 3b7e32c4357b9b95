import { chmodSync, lstatSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CrewError } from '../../system/errors.ts';
import { ifPresent, isInside, removeTree } from '../../system/files.ts';
import { mending } from '../landing/landing.ts';
import { Copy } from './copy.ts';
import type { Site } from './site.ts';
import { makeFolder } from './tree-files.ts';
import type { Version } from './version.ts';

export interface CopyOptions {
  /** Files to hold other content, by their paths in the working directory. Nothing of it is stored. */
  write?: Record<string, string | Uint8Array>;
  signal?: AbortSignal;
}

function replaceFile(site: Site, top: string, path: string, content: string | Uint8Array): void {
  const file = join(site.realFolder, path);
  if (!isInside(top, file) || !makeFolder(dirname(file))) {
    throw new CrewError('bad_input', `${path} leads outside the project.`, 'Name a file in it.');
  }
  const present = ifPresent(() => lstatSync(file));
  removeTree(file);
  writeFileSync(file, content);
  if (present?.isFile()) chmodSync(file, present.mode);
}

/**
 * Lends a copy of `version` from which nothing lands. All that runs there must have ended when `use` does. `copy` may
 * have been filled ahead.
 */
export async function withCopy<T>(
  version: Version,
  use: (site: Site) => Promise<T>,
  { write = {}, signal }: CopyOptions = {},
  copy = new Copy(version.store),
): Promise<T> {
  try {
    signal?.throwIfAborted();
    await mending(version.store, () => copy.show(version, 'command'), signal);
  } catch (error) {
    await copy.discard();
    throw error;
  }
  try {
    const site = copy.site(version.folder);
    for (const [path, content] of Object.entries(write)) replaceFile(site, copy.folder, path, content);
    return await use(site);
  } finally {
    copy.release();
  }
}

/** A copy for `withCopy`, filled before it is needed. If that fails, `withCopy` makes its own and reports why it cannot. */
export const copyAhead = (version: Version, copy = new Copy(version.store)): Promise<Copy | undefined> =>
  copy.show(version, 'command').then(
    () => copy,
    () => copy.discard().then(() => undefined),
  );
