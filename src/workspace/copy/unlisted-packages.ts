import { basename } from 'node:path';
import { orNothing } from '../../system/files.ts';
import { pacer } from '../../system/pacer.ts';
import { escapeRegExp } from '../../system/text.ts';
import { isCache } from './caches.ts';
import { Installed } from './installed.ts';
import { listsIn } from './packages.ts';
import type { Version } from './version.ts';

// Node and Python import whatever is installed, but the user will install only what is listed, and what that needs.

/** As a key or an entry of a manifest or a lockfile, or as the end of a path there. */
const namesNodePackage = (text: string, name: string): boolean =>
  new RegExp(`(^|["'\\s]|node_modules/)${escapeRegExp(name)}["'@:]`).test(text);

/** Python takes `a-b`, `a_b` and `A.b` for one name. In a file's name, a version follows it. */
const pythonName = (name: string, then = '(?!\\w|-[a-z])'): RegExp =>
  new RegExp(
    `(?<![\\w.:-])${name
      .split(/[-_.]+/)
      .map(escapeRegExp)
      .join('[-_.]+')}${then}`,
    'i',
  );

/** A new virtual environment comes with these. */
const SEEDED = /^(pip|setuptools|wheel)$/;

function nodePackagesIn(files: Installed, folder: string): string[] {
  return files
    .writtenIn(folder)
    .flatMap((name) => (name[0] === '@' ? files.writtenIn(`${folder}/${name}`).map((each) => `${name}/${each}`) : name))
    .filter((name) => name[0] !== '.' && files.has(`${folder}/${name}`));
}

async function unlistedForNode(files: Installed, top: string, lists: string): Promise<string[]> {
  const unlisted = new Set(
    nodePackagesIn(files, top).filter((name) => !files.users(`${top}/${name}`) && !namesNodePackage(lists, name)),
  );
  // A project need not keep a lockfile, so the packages themselves are asked what they need.
  const folders = [top, ...files.writtenIn(`${top}/.pnpm`).map((name) => `${top}/.pnpm/${name}/node_modules`)];
  const pace = pacer();
  for (const folder of folders) {
    for (const name of unlisted.size > 0 ? nodePackagesIn(files, folder) : []) {
      const manifest = orNothing(() => JSON.parse(files.read(`${folder}/${name}/package.json`))) ?? {};
      const needed = { ...manifest.dependencies, ...manifest.optionalDependencies, ...manifest.peerDependencies };
      for (const each of Object.keys(needed)) unlisted.delete(each);
      if (files.written(`${folder}/${name}`)?.isDirectory()) folders.push(`${folder}/${name}/node_modules`);
      await pace();
    }
  }
  return [...unlisted];
}

function unlistedForPython(files: Installed, folder: string, lists: string): string[] {
  const nameOf = (info: string): string => info.replace(/-.*/, '').replace(/[_.]+/g, '-').toLowerCase();
  const isInfo = (name: string): boolean => name.endsWith('.dist-info');
  const infos = files.namesIn(folder).filter(isInfo);
  const users = new Set(files.usersIn(folder).filter(isInfo).map(nameOf));
  const added = infos
    .map(nameOf)
    .filter((name) => !users.has(name) && !SEEDED.test(name) && !pythonName(name).test(lists));
  if (added.length === 0) return [];
  const needs = infos.map((info) => ({
    name: nameOf(info),
    lines: files.read(`${folder}/${info}/METADATA`).match(/(?<=^Requires-Dist:).*/gm) ?? [],
  }));
  const all = [lists, ...needs.flatMap(({ lines }) => lines)].join('\n');
  // Many packages name their test tools as extras. Those count only where something asks for an extra.
  const needed = needs
    .flatMap(({ name, lines }) =>
      pythonName(name, '\\s*\\[').test(all) ? lines : lines.filter((line) => !/\bextra\s*==/.test(line)),
    )
    .join('\n');
  return added.filter((name) => !pythonName(name).test(needed));
}

/** The packages that jobs installed, which no manifest or lockfile of `tree` names, and no other package needs. */
export async function unlistedPackages(
  { store, tree, packages }: Pick<Version, 'store' | 'tree' | 'packages'>,
  project: string,
): Promise<string[]> {
  const folders = Object.entries(packages).filter(([path]) => !isCache(path));
  if (folders.length === 0) return [];
  const lists = await listsIn(store, tree);
  const unlisted: string[][] = [];
  for (const [path, layers] of folders) {
    const files = new Installed(project, path, layers);
    if (basename(path) === 'node_modules') unlisted.push(await unlistedForNode(files, path, lists.node));
    else
      for (const python of files.writtenIn(`${path}/lib`))
        unlisted.push(unlistedForPython(files, `${path}/lib/${python}/site-packages`, lists.python));
  }
  return [...new Set(unlisted.flat())].sort();
}
