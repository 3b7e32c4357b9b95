import { statSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { isSourceName, kindOfFolder } from '../../sandbox/ignored-paths.ts';
import { surveyProject } from '../../sandbox/project.ts';
import { ifPresent } from '../../system/files.ts';
import { jsonOrUndefined } from '../../system/lines.ts';
import { shellQuote } from '../../system/text.ts';
import { readerOf, type Version } from '../../workspace/index.ts';
import { parentsOf } from '../../workspace/owns.ts';

// Every copy has the user's last build, whichever version of the code it holds. A proof that runs that build without
// renewing it says nothing about the reviewed code.

const IS_NEVER_RUN = /cache|-info$|\.(md|tsbuildinfo)$|lock/;

/** The ignored paths in a copy that may have been built from `file`, from the top. */
export async function buildOutputOf(file: string, { store, showing, folder }: Version): Promise<string[]> {
  if (!isSourceName(basename(file))) return [];
  const { shown } = await surveyProject(store.root, showing, folder);
  const isOutput = (path: string): boolean | undefined =>
    ifPresent(() => !statSync(path).isDirectory() || kindOfFolder(path) === 'output');
  return shown.filter((path) => !IS_NEVER_RUN.test(basename(path)) && isOutput(join(store.root, path)));
}

/** A line that deletes the files in these paths, which are from the top. An overlaid folder itself cannot go. */
export function removalOf(paths: string[], { store, folder }: Version): string {
  const words = paths.map((path) => shellQuote(`./${relative(folder, join(store.root, path))}`));
  return `find ${words.join(' ')} ! -type d -delete`;
}

const BUILDS: Record<string, (manifest: string, proof: string) => string | undefined> = {
  'package.json': (manifest) =>
    (jsonOrUndefined(manifest) as { scripts?: { build?: string } } | undefined)?.scripts?.build && 'npm run build',
  'Cargo.toml': (_, proof) => `cargo build --offline${proof.includes('release/') ? ' --release' : ''}`,
  Makefile: () => 'make',
};

/** A line that builds `path`, which is from the top, by the nearest manifest that says how. */
export async function buildFor(path: string, proof: string, version: Version): Promise<string | undefined> {
  const read = await readerOf(version);
  for (const folder of [...parentsOf(path), '']) {
    for (const [name, commandIn] of Object.entries(BUILDS)) {
      const manifest = await read(folder ? `${folder}/${name}` : name);
      const command = manifest && commandIn(String(manifest), proof);
      const way = relative(version.folder, join(version.store.root, folder));
      if (command) return way ? `(cd ${shellQuote(`./${way}`)} && ${command})` : command;
    }
  }
  return undefined;
}
