import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { makePrivateFolder, orNothing, writeAtomic } from '../../system/files.ts';
import { asRecords, recordsOf } from '../../system/git.ts';
import { readJson, type SnapshotStore } from '../snapshots/store.ts';
import { type Entry, entriesOf, type Patch, readBlob } from '../snapshots/trees.ts';
import { readLedger } from '../work.ts';
import { cachesFilledFor, layersOfCache } from './caches.ts';
import type { Copy } from './copy.ts';
import type { Layer } from './mirror.ts';
import { newCopyName, PACKAGES, poolOf, throwAway } from './pool.ts';

// What a job does to installed packages counts for nothing, unless it also changed the list of what is to be installed.

/** For each folder of dependencies in the project, and each cache of them in the home, the layers that make it up. */
export type Packages = Record<string, Layer[]>;

const ECOSYSTEMS = {
  node: {
    lists:
      /(^|\/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock|bun\.lockb?|deno\.(json|lock))$/,
    installs: (path: string): boolean => /(^|\/)(node_modules|\.yarn(\/[^/]+)?|\.pnp\.[^/]+)$/.test(path),
  },
  python: {
    lists:
      /(^|\/)(pyproject\.toml|setup\.(py|cfg)|Pipfile(\.lock)?|(uv|poetry|pdm)\.lock)$|requirements[^/]*(\/[^/]+)?\.(txt|in)$/,
    installs: (path: string, root: string): boolean =>
      /(^|\/)\.?venv$/.test(path) ||
      [path, dirname(path)].some((folder) => existsSync(join(root, folder, 'pyvenv.cfg'))),
  },
  others: {
    lists: /(^|\/)(go\.(mod|sum)|Gemfile(\.lock)?|composer\.(json|lock)|Cargo\.(toml|lock)|mix\.(exs|lock))$/,
    installs: (path: string): boolean => /(^|\/)(vendor(\/bundle)?|deps)$/.test(path),
  },
};

/** A package.json also holds scripts and settings, which install nothing. One that is no JSON counts whole. */
function wantedBy(manifest: string): unknown {
  const entries = orNothing(() => Object.entries(JSON.parse(manifest.trim())));
  return (
    entries?.filter(([key]) => /dependencies|^(name|overrides|resolutions|workspaces|pnpm)$/i.test(key)) ?? manifest
  );
}

async function changesWhatIsInstalled(store: SnapshotStore, { path, before, after }: Entry): Promise<boolean> {
  if (basename(path) !== 'package.json' || !before || !after) return true;
  const [old, current] = await Promise.all([readBlob(store, before), readBlob(store, after)]);
  return !isDeepStrictEqual(wantedBy(String(old)), wantedBy(String(current)));
}

/** The file after a requirements file's `-r`. */
const INCLUDED = /(?<=^(?:-r|--requirement)[ =]*)[^\s=]+/gm;

/** The text in which a tree's manifests and lockfiles name packages, without comments. */
export async function listsIn(store: SnapshotStore, tree: string): Promise<{ node: string; python: string }> {
  const paths = recordsOf(await store.git(['ls-tree', '-r', '-z', '--name-only', tree]));
  const textOf = async (named: string[]): Promise<string> => {
    // No file of a tree can hold that tree's id, so it parts them.
    const input = asRecords(named.map((path) => `${tree}:${path}`));
    const texts = String(await store.git(['cat-file', '-z', `--batch=${tree}`], { input })).split(tree);
    return texts
      .slice(1)
      .map((text, at) => (basename(named[at] ?? '') === 'package.json' ? JSON.stringify(wantedBy(text)) : text))
      .join('\n')
      .replace(/(^|\s)#.*/g, '\n');
  };
  const listsOf = ({ lists }: { lists: RegExp }): Promise<string> => textOf(paths.filter((path) => lists.test(path)));
  const [node, python] = await Promise.all([listsOf(ECOSYSTEMS.node), listsOf(ECOSYSTEMS.python)]);
  // Python's lists can take in files of any name.
  const included = new Set<string>();
  const texts = [python];
  for (const text of texts) {
    const names = (text.match(INCLUDED) ?? []).map((path) => basename(path));
    const more = paths.filter((path) => !included.has(path) && names.includes(basename(path)));
    for (const path of more) included.add(path);
    if (more.length > 0) texts.push(await textOf(more));
  }
  return { node, python: texts.join('\n') };
}

/** The dependencies in a job's copy that it may have installed for `patch`. `ignored` is what else the copy holds. */
export async function installedFor(
  store: SnapshotStore,
  patch: Patch,
  copy: Copy,
  ignored: string[],
): Promise<Packages> {
  const entries = await entriesOf(store, patch);
  const packages: Packages = {};
  for (const { lists, installs } of Object.values(ECOSYSTEMS)) {
    const changed = entries.filter(({ path }) => lists.test(path));
    if (!(await Promise.all(changed.map((entry) => changesWhatIsInstalled(store, entry)))).includes(true)) continue;
    for (const path of new Set([...ignored, ...copy.layout.overlays.map((overlay) => overlay.path)])) {
      const layers = copy.layersOf(path);
      if (layers.some(({ root }) => installs(path, root))) packages[path] = layers;
    }
  }
  const { caches = [] } = copy.layout;
  const filled = caches.length > 0 ? cachesFilledFor(entries.map(({ path }) => path)) : [];
  for (const cache of caches) if (filled.includes(cache.path)) packages[cache.path] = layersOfCache(cache);
  return packages;
}

const fileOf = (store: SnapshotStore, jobId: string): string =>
  join(poolOf(store.key), PACKAGES + jobId, 'layers.json');

/** Moves what a job installed out of its copy, for later jobs. Nothing may be running there. */
export function keepPackages(store: SnapshotStore, jobId: string, copy: Copy, packages: Packages): void {
  if (Object.keys(packages).length === 0) return;
  const root = makePrivateFolder(join(dirname(fileOf(store, jobId)), newCopyName()));
  const keep = (path: string, layer: Layer): Layer => {
    if (!copy.holds(layer)) return layer;
    mkdirSync(dirname(join(root, path)), { recursive: true });
    renameSync(join(layer.root, path), join(root, path));
    return { ...layer, root };
  };
  const kept = Object.entries(packages).map(([path, layers]) => [path, layers.map((layer) => keep(path, layer))]);
  writeAtomic(fileOf(store, jobId), JSON.stringify(Object.fromEntries(kept)));
}

/** What these jobs installed for work that has landed, and then what `own` installed for any work. */
export function packagesOf(store: SnapshotStore, jobIds: string[] = [], own?: string): Packages {
  const hasLanded = (id: string): boolean =>
    readLedger(store, id)?.work.runs.some(({ state }) => state === 'landed') ?? false;
  const merged: Packages = {};
  for (const id of [...jobIds, ...(own ? [own] : [])]) {
    const packages = readJson<Packages>(fileOf(store, id));
    if (!packages || (id !== own && !hasLanded(id))) continue;
    for (const [path, layers] of Object.entries(packages)) {
      const earlier = merged[path] ?? [];
      const more = layers.filter(({ root }) => existsSync(root) && !earlier.some((layer) => layer.root === root));
      if (earlier.length + more.length > 0) merged[path] = [...earlier, ...more];
    }
  }
  return merged;
}

export const forgetPackages = (store: SnapshotStore, jobId: string): Promise<void> =>
  throwAway(poolOf(store.key), dirname(fileOf(store, jobId)));
