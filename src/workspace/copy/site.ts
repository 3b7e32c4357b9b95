import { dirname, join, relative, sep } from 'node:path';
import type { CopyLayout } from '../../sandbox/view.ts';
import { listFolder, readText } from '../../system/files.ts';
import { escapeRegExp, oneLine } from '../../system/text.ts';
import type { Place } from '../work.ts';

/** Where an agent or a command works: the project itself, or a copy of it. */
export interface Site {
  /** The working directory, as seen from inside. With `copy` and a job's rights, it makes a view. */
  readonly folder: string;
  /** The working directory, as this process finds it. */
  readonly realFolder: string;
  readonly copy?: CopyLayout;
  /** Rewrites the project's path in a prompt or a command. Only a moved copy needs that. */
  toCopy(text: string): string;
  /** Rewrites the copy's path in an answer. */
  toProject(text: string): string;
  /** What in a failed command's output shows that it failed only because the copy is moved, if anything does. */
  blameMove(output: string): string | undefined;
  /** True if a failed command's output shows a fault of this copy that the next one will not have. */
  learnFrom(output: string): boolean;
}

const patternOf = (folder: string): RegExp => new RegExp(`(?<![\\w.-])${escapeRegExp(folder)}(?![\\w-]|\\.\\w)`, 'g');

/** Replaces a folder's path wherever it stands whole: /app, but not /app2 or /srv/app. */
export const replaceFolder = (text: string, from: string, to: string): string =>
  text.replace(patternOf(from), () => to);

const unchanged = (text: string): string => text;

export const siteInPlace = (folder: string): Site => ({
  folder,
  realFolder: folder,
  toCopy: unchanged,
  toProject: unchanged,
  blameMove: () => undefined,
  learnFrom: () => false,
});

const NOT_THERE =
  /no such file|not found|does not exist|ENOENT|EPERM|EACCES|not permitted|denied|can(no|')t (find|open|cd)|could not|unable to|failed to|different than/i;

/** The file through which a Python environment outside the project imports the project's original. */
function editableInstallOf(project: string): string | undefined {
  const environment = process.env.VIRTUAL_ENV ?? process.env.CONDA_PREFIX;
  if (!environment || environment.startsWith(project)) return undefined;
  return listFolder(join(environment, 'lib'))
    .map((python) => join(environment, 'lib', python, 'site-packages'))
    .flatMap((folder) => listFolder(folder).map((name) => join(folder, name)))
    .find(
      (file) => /\.(pth|egg-link)$|_editable_[^/]*\.py$/.test(file) && patternOf(project).test(readText(file) ?? ''),
    );
}

function blameMove(output: string, { project, tree }: CopyLayout): string | undefined {
  const failures = output.split('\n').filter((line) => NOT_THERE.test(line));
  const original = failures.find((line) => patternOf(project).test(line));
  if (original) return `it reached for the original project (${oneLine(original, 200)})`;
  // Where `../library` leads from the copy.
  const beside = failures.find((line) => replaceFolder(line, tree, '').includes(dirname(tree) + sep));
  if (beside) return `it looked for something beside the project (${oneLine(beside, 300)})`;
  const install = /ModuleNotFoundError|ImportError/.test(output) ? editableInstallOf(project) : undefined;
  return (
    install && `${install} leads Python to the original project, and a virtual environment inside the project would not`
  );
}

export function siteInCopy({ root, folder }: Place, copy: CopyLayout): Site {
  const below = relative(root, folder);
  const realFolder = join(copy.tree, below);
  if (copy.mounted) return { ...siteInPlace(join(copy.project, below)), realFolder, copy };
  return {
    ...siteInPlace(realFolder),
    copy,
    toCopy: (text) => replaceFolder(text, root, copy.tree),
    toProject: (text) => replaceFolder(text, copy.tree, root),
    blameMove: (output) => blameMove(output, { ...copy, project: root }),
  };
}
