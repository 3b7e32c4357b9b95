import { existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, posix } from 'node:path';
import { CrewError } from '../../system/errors.ts';
import {
  ifPresent,
  isInside,
  listFolder,
  makePrivateFolder,
  realPath,
  repoTop,
  stampOf,
  writeAtomic,
} from '../../system/files.ts';
import { recordsOf } from '../../system/git.ts';
import { loadRules, type Rules, trackedByUser } from './ignore-rules.ts';
import { seedIndex } from './import.ts';
import { buildIndex } from './index-file.ts';
import type { Repo } from './repos.ts';
import { addToIndex, coveredBy, dropFromIndex, record, type Scan, scan, storableSize } from './scan.ts';
import type { Checkout, SnapshotStore } from './store.ts';
import { writeTree } from './trees.ts';

const MAX_UNTRACKED_BYTES = 100 * 2 ** 20;
const MAX_TOTAL_BYTES = 5 * 2 ** 30;

/** Git must store and give back the bytes on disk, whatever a .gitattributes says. */
const RAW_ATTRIBUTES = '* -text -eol -filter -ident -working-tree-encoding !merge !diff\n';

export interface Snapshot {
  tree: string;
  /** Valid while the store's lock is held. */
  index: string;
  /** The bytes of that index, which has each file's content id and time. */
  files: Buffer;
  /** What the project holds that the tree does not: ignored, unreadable or too large. */
  ignored: string[];
  /** Those of `ignored` that are left out only for their size. */
  large: string[];
  repos: Repo[];
}

/** A cache: without it, the next snapshot reads the project afresh. */
export interface LastSnapshot {
  root: string;
  tree: string;
  rules: Rules;
}

export const LAST_SNAPSHOT = 'last.json';

/** The top of the repo around `folder`, else `folder`. A repo of dotfiles does not make all of home a project. */
export function projectRoot(folder: string): string {
  const [top, home] = [repoTop(folder), realPath(homedir())];
  const isTooWide = !top || top === dirname(top) || (isInside(top, home) && isInside(home, folder));
  return isTooWide ? folder : top;
}

/** Sets the store up, or mends it. Git takes an object that a power cut left empty for one that it has. */
async function setUp(store: SnapshotStore): Promise<void> {
  makePrivateFolder(store.path('info'));
  const objects = listFolder(store.path('objects')).flatMap((folder) =>
    listFolder(store.path('objects', folder)).flatMap((name) =>
      name.startsWith('tmp') ? [] : store.path('objects', folder, name),
    ),
  );
  for (const path of [store.path('HEAD'), store.path('config'), ...objects]) {
    if (ifPresent(() => statSync(path).size) !== 0) continue;
    for (const file of [path, path.replace(/\.pack$/, '.idx')]) rmSync(file, { force: true });
  }
  for (const name of listFolder(store.path())) if (name.startsWith('index.')) rmSync(store.path(name));
  await store.git(['init', '--quiet', '--bare', '--template=', '--object-format=sha1']);
  writeAtomic(store.path('info', 'attributes'), RAW_ATTRIBUTES);
}

/** Splits new files into those to store and those to treat as ignored. */
async function bySize(
  root: string,
  paths: string[],
): Promise<{ stored: string[]; large: string[]; unreadable: string[] }> {
  const sizes = new Map(paths.map((path) => [path, storableSize(join(root, path))]));
  const sizeOf = (path: string): number => sizes.get(path) ?? 0;
  const large = new Set(paths.filter((path) => sizeOf(path) > MAX_UNTRACKED_BYTES));
  if (large.size > 0) for (const path of await trackedByUser(root)) large.delete(path);
  const stored = paths.filter((path) => sizes.get(path) !== undefined && !large.has(path));
  if (stored.reduce((total, path) => total + sizeOf(path), 0) <= MAX_TOTAL_BYTES) {
    return { stored, large: [...large], unreadable: paths.filter((path) => sizes.get(path) === undefined) };
  }
  throw new CrewError(
    'too_large',
    `${root} holds over 5 GB of files that are not ignored, too much to keep a way back for a writing job.`,
    'List its data folders in a .gitignore, or use a smaller working_directory.',
  );
}

/** Whether no symlink leads to it. */
function isDirect(root: string, path: string): boolean {
  const parent = dirname(join(root, path));
  return realPath(parent) === parent;
}

/** After the rules changed: forgets what is ignored now, and takes in what the user tracks in spite of them. */
async function followRules(store: SnapshotStore, checkout: Checkout, found: Scan, isFirst: boolean): Promise<boolean> {
  const [tracked, matched] = await Promise.all([
    trackedByUser(store.root),
    isFirst ? Buffer.alloc(0) : store.git(['ls-files', '-z', '--cached', '--ignored', '--exclude-standard'], checkout),
  ]);
  const kept = new Set(tracked);
  const stale = recordsOf(matched).filter((path) => !kept.has(path));
  const forced = tracked.filter(coveredBy(found.ignored)).filter((path) => isDirect(store.root, path));
  await dropFromIndex(store, checkout.index, stale);
  await addToIndex(store, checkout, forced);
  return stale.length + forced.length > 0;
}

async function snapshotAfter(store: SnapshotStore, last: LastSnapshot | undefined): Promise<Snapshot> {
  if (!last) await setUp(store);
  const isCurrent = last?.rules.repos && stampOf(last.rules.paths) === last.rules.stamp;
  const rules = isCurrent ? last.rules : await loadRules(store);
  const indexOf = (tree: string): string => store.path(`index.${tree}`);

  return store.withIndex(last ? indexOf(last.tree) : buildIndex([]), async (index) => {
    // Seeding only saves time, so a repo that cannot be read is no failure.
    if (!last && rules.repos[0]) await seedIndex(store, rules.repos[0], index).catch(() => {});
    const checkout = { folder: store.root, index };
    let found = await scan(store, checkout);
    const changed = [...found.added, ...found.modified, ...found.deleted];
    const rulesChanged = !isCurrent || changed.some((path) => posix.basename(path) === '.gitignore');
    const followed = rulesChanged && (await followRules(store, checkout, found, !last));
    if (followed) found = await scan(store, checkout);

    const { stored, large, unreadable } = await bySize(store.root, found.added);
    const recorded = await record(store, checkout, { ...found, added: stored });
    const tree = last && !recorded && !followed ? last.tree : await writeTree(store, index);
    store.keepIndex(index, indexOf(tree));
    if (tree !== last?.tree || !isCurrent)
      store.write(LAST_SNAPSHOT, { root: store.root, tree, rules } satisfies LastSnapshot);
    if (last && last.tree !== tree) rmSync(indexOf(last.tree), { force: true });
    const ignored = [...found.ignored, ...large, ...unreadable];
    return { tree, index: indexOf(tree), files: readFileSync(index), ignored, large, repos: rules.repos };
  });
}

/** Trusts no cache, and stores again whatever of the project the store has lost. The caller holds the store's lock. */
export const rebuildSnapshot = (store: SnapshotStore): Promise<Snapshot> => snapshotAfter(store, undefined);

/** Stores the project as it is now. The caller holds the store's lock. An unchanged project costs one git call. */
export async function takeSnapshot(store: SnapshotStore): Promise<Snapshot> {
  if (!existsSync(store.root)) throw new CrewError('bad_input', `${store.root} is gone.`, 'Put it back first.');
  const last = store.read<LastSnapshot>(LAST_SNAPSHOT);
  return last ? snapshotAfter(store, last).catch(() => rebuildSnapshot(store)) : rebuildSnapshot(store);
}

/** A snapshot that also holds these files, even if they are ignored or large. The caller holds the store's lock. */
export async function including(store: SnapshotStore, now: Snapshot, paths: string[]): Promise<Snapshot> {
  const files = paths.filter(coveredBy(now.ignored)).filter((path) => isDirect(store.root, path));
  if (files.length === 0) return now;
  return store.withIndex(now.index, async (index) => {
    await addToIndex(store, { folder: store.root, index }, files);
    return { ...now, tree: await writeTree(store, index), files: readFileSync(index) };
  });
}
