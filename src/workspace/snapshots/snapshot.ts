import { existsSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, posix } from 'node:path';
import { CrewError } from '../../system/errors.ts';
import { isInside, makePrivateFolder, realPath, repoTop, stampOf, writeAtomic } from '../../system/files.ts';
import { recordsOf } from '../../system/git.ts';
import { loadRules, type RuleSources, trackedByUser } from './ignore-rules.ts';
import { addToIndex, coveredBy, dropFromIndex, record, type Scan, scan, storableSize } from './scan.ts';
import { type Checkout, RAW_ATTRIBUTES, type SnapshotStore } from './store.ts';
import { writeTree } from './trees.ts';

const MAX_FILE_BYTES = 100 * 2 ** 20;
const MAX_TOTAL_BYTES = 5 * 2 ** 30;

export interface Snapshot {
  tree: string;
  /** Valid while the store's lock is held. */
  index: string;
  /** What the project holds that the tree does not: ignored, unreadable or too large. */
  ignored: string[];
}

export interface LastSnapshot {
  root: string;
  tree: string;
  rules: RuleSources;
}

export const LAST_SNAPSHOT = 'last.json';

/** The top of the repo around `folder`, else `folder`. A repo of dotfiles does not make all of home a project. */
export function projectRoot(folder: string): string {
  const [top, home] = [repoTop(folder), realPath(homedir())];
  const isTooWide = !top || top === dirname(top) || (isInside(top, home) && isInside(home, folder));
  return isTooWide ? folder : top;
}

async function create(store: SnapshotStore): Promise<void> {
  makePrivateFolder(store.path('info'));
  await store.git(['init', '--quiet', '--bare', '--template=', '--object-format=sha1']);
  writeAtomic(store.path('info', 'attributes'), RAW_ATTRIBUTES);
}

/** Splits new files into those to store and those to treat as ignored. */
function bySize(root: string, paths: string[]): { stored: string[]; passed: string[] } {
  const [stored, passed]: [string[], string[]] = [[], []];
  let total = 0;
  for (const path of paths) {
    const size = storableSize(join(root, path)) ?? Number.POSITIVE_INFINITY;
    (size > MAX_FILE_BYTES ? passed : stored).push(path);
    total += size > MAX_FILE_BYTES ? 0 : size;
  }
  if (total <= MAX_TOTAL_BYTES) return { stored, passed };
  throw new CrewError(
    'too_large',
    `${root} holds over 5 GB of files that are not ignored, too much to keep a way back for a writing job.`,
    'List its data folders in a .gitignore, or use a smaller working_directory.',
  );
}

/** After the rules changed: forgets what is ignored now, and takes in what the user tracks in spite of them. */
async function followRules(store: SnapshotStore, checkout: Checkout, found: Scan): Promise<boolean> {
  const [tracked, matched] = await Promise.all([
    trackedByUser(store.root),
    store.git(['ls-files', '-z', '--cached', '--ignored', '--exclude-standard'], checkout),
  ]);
  const kept = new Set(tracked);
  const stale = recordsOf(matched).filter((path) => !kept.has(path));
  const forced = bySize(store.root, tracked.filter(coveredBy(found.ignored))).stored.filter((path) => {
    const parent = dirname(join(store.root, path));
    return realPath(parent) === parent;
  });
  await dropFromIndex(store, checkout.index, stale);
  await addToIndex(store, checkout, forced);
  return stale.length + forced.length > 0;
}

/** Stores the project as it is now. The caller holds the store's lock. An unchanged project costs one git call. */
export async function takeSnapshot(store: SnapshotStore): Promise<Snapshot> {
  if (!existsSync(store.root)) throw new CrewError('bad_input', `${store.root} is gone.`, 'Put it back first.');
  const last = store.read<LastSnapshot>(LAST_SNAPSHOT);
  if (!last) await create(store);
  const rules = last && stampOf(last.rules.paths) === last.rules.stamp ? last.rules : await loadRules(store);
  const indexOf = (tree: string): string => store.path(`index.${tree}`);

  return store.withIndex(last && indexOf(last.tree), async (index) => {
    const checkout = { folder: store.root, index };
    let found = await scan(store, checkout);
    const changed = [...found.added, ...found.modified, ...found.deleted];
    const rulesChanged = rules !== last?.rules || changed.some((path) => posix.basename(path) === '.gitignore');
    const followed = rulesChanged && (await followRules(store, checkout, found));
    if (followed) found = await scan(store, checkout);

    const { stored, passed } = bySize(store.root, found.added);
    const recorded = await record(store, checkout, { ...found, added: stored });
    const tree = last && !recorded && !followed ? last.tree : await writeTree(store, index);
    store.keepIndex(index, indexOf(tree));
    writeAtomic(store.path(LAST_SNAPSHOT), JSON.stringify({ root: store.root, tree, rules } satisfies LastSnapshot));
    if (last && last.tree !== tree) rmSync(indexOf(last.tree), { force: true });
    return { tree, index: indexOf(tree), ignored: [...found.ignored, ...passed] };
  });
}
