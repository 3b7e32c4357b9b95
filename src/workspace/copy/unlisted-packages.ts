import { basename } from 'node:path';
import { orNothing } from '../../system/files.ts';
import { pacer } from '../../system/pacer.ts';
import { escapeRegExp } from '../../system/text.ts';
import { isCache } from './caches.ts';
import { Installed, isPythonInfo } from './installed.ts';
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

const packagesIn = (namesIn: (folder: string) => string[], folder: string): string[] =>
  namesIn(folder)
    .flatMap((name) => (name[0] === '@' ? namesIn(`${folder}/${name}`).map((each) => `${name}/${each}`) : name))
    .filter((name) => name[0] !== '.');

/** `tops` go together, because what a workspace's own package needs may be installed at the root. */
async function unlistedForNode(tops: { files: Installed; path: string }[], lists: string): Promise<string[]> {
  const added = tops.flatMap(({ files, path }) =>
    packagesIn(files.writtenIn, path).filter((name) => !files.users(`${path}/${name}`) && files.has(`${path}/${name}`)),
  );
  const unlisted = new Set(added.filter((name) => !namesNodePackage(lists, name)));
  // A project need not keep a lockfile, so the packages themselves are asked what they need.
  const pace = pacer();
  for (const { files, path } of tops) {
    const folders = [path, ...files.writtenIn(`${path}/.pnpm`).map((name) => `${path}/.pnpm/${name}/node_modules`)];
    for (const folder of folders) {
      for (const name of unlisted.size > 0 ? packagesIn(files.namesIn, folder) : []) {
        const manifest = orNothing(() => JSON.parse(files.read(`${folder}/${name}/package.json`))) ?? {};
        const needed = { ...manifest.dependencies, ...manifest.optionalDependencies, ...manifest.peerDependencies };
        for (const each of Object.keys(needed)) unlisted.delete(each);
        if (files.isFolder(`${folder}/${name}`)) folders.push(`${folder}/${name}/node_modules`);
        await pace();
      }
    }
  }
  return [...unlisted];
}

/** One to a line. Those of an extra say `extra ==`, which an `.egg-info` shows by a heading. */
function requirementsOf(files: Installed, info: string): string[] {
  if (info.endsWith('.dist-info')) return files.read(`${info}/METADATA`).match(/(?<=^Requires-Dist:).*/gm) ?? [];
  return files
    .read(`${info}/requires.txt`)
    .split(/^(?=\[)/m)
    .flatMap((part) => (part.match(/^\w.*/gm) ?? []).map((line) => (/^\[\w/.test(part) ? `${line}; extra ==` : line)));
}

function unlistedForPython(files: Installed, folder: string, lists: string): string[] {
  const nameOf = (info: string): string =>
    info
      .replace(/(\.egg)?-.*/, '')
      .replace(/[_.]+/g, '-')
      .toLowerCase();
  const infos = files.namesIn(folder).filter(isPythonInfo);
  const users = new Set(files.usersIn(folder).filter(isPythonInfo).map(nameOf));
  // A requirement that is a URL need not hold the package's name.
  const sourceOf = (info: string): string[] =>
    files.read(`${folder}/${info}/direct_url.json`).match(/(?<="url": ?"[^"]*\/)[^"/]*\w(?=\/?")/) ?? [];
  const isListed = (info: string): boolean =>
    [nameOf(info), ...sourceOf(info)].some((name) => pythonName(name).test(lists));
  const added = infos.filter((info) => !users.has(nameOf(info)) && !SEEDED.test(nameOf(info)) && !isListed(info));
  if (added.length === 0) return [];
  const needs = infos.map((info) => ({
    name: nameOf(info),
    lines: requirementsOf(files, `${folder}/${info}`),
  }));
  // Many packages name their test tools as extras. Those count only where something that counts asks for an extra.
  let needed = needs.flatMap(({ lines }) => lines.filter((line) => !/\bextra\s*==/.test(line))).join('\n');
  const asking = [`${lists}\n${needed}`];
  const waiting = new Set(needs);
  for (const text of asking) {
    for (const each of waiting) {
      if (!pythonName(each.name, '\\s*\\[').test(text)) continue;
      waiting.delete(each);
      asking.push(each.lines.join('\n'));
      needed += `\n${asking.at(-1)}`;
    }
  }
  return added.map(nameOf).filter((name) => !pythonName(name).test(needed));
}

/** The packages that jobs installed, which no manifest or lockfile of `tree` names, and no other package needs. */
export async function unlistedPackages(
  { store, tree, packages }: Pick<Version, 'store' | 'tree' | 'packages'>,
  project: string,
): Promise<string[]> {
  const folders = Object.entries(packages).filter(([path]) => !isCache(path));
  if (folders.length === 0) return [];
  const lists = await listsIn(store, tree);
  const all = folders.map(([path, layers]) => ({ path, files: new Installed(project, path, layers) }));
  const node = all.filter(({ path }) => basename(path) === 'node_modules');
  const python = all.flatMap(({ path, files }) =>
    files
      .writtenIn(`${path}/lib`)
      .flatMap((name) => unlistedForPython(files, `${path}/lib/${name}/site-packages`, lists.python)),
  );
  return [...new Set([...(await unlistedForNode(node, lists.node)), ...python])].sort();
}
