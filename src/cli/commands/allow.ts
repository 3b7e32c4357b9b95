import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { Argument } from 'commander';
import { editUserConfig } from '../../config/edit.ts';
import { allowancesFor, loadConfig } from '../../config/load.ts';
import { type Allowances, allowancesSchema } from '../../config/schema.ts';
import { privatePathTest } from '../../sandbox/private-paths.ts';
import { CrewError } from '../../system/errors.ts';
import { isInside, realPath, resolveTyped } from '../../system/files.ts';
import { projectRoot } from '../../workspace/snapshots/snapshot.ts';
import { type AddCommand, examples } from '../command.ts';
import { print, printJson } from '../output.ts';

type Kind = keyof Allowances;

const holdsHome = (path: string): boolean => isInside(path, realPath(homedir()));

function checkWritable(path: string): void {
  if (holdsHome(path) || privatePathTest()(path)) {
    throw new CrewError('refused', `${path} holds credentials or settings.`, 'Name only the folder that is needed.');
  }
  if (!existsSync(path)) throw new CrewError('bad_input', `${path} does not exist.`, 'Create it first.');
}

function checkName(name: string): void {
  // The text is not repeated, since it may be NAME=key.
  if (!/^[A-Za-z_]\w*$/.test(name))
    throw new CrewError('bad_input', 'That is no variable name.', 'Give the name alone.');
}

function changed(before: Allowances, kind: Kind, typed: string[], revoke: boolean): Allowances {
  const isSwitch = kind === 'network' || kind === 'shell';
  if (isSwitch === typed.length > 0) {
    const happened = `\`allow ${kind}\` takes ${isSwitch ? 'no value' : 'at least one value'}.`;
    throw new CrewError('bad_input', happened, 'See `crewmesh allow --help`.');
  }
  if (isSwitch) return { ...before, [kind]: !revoke };
  const values = kind === 'write' ? typed.map((path) => resolveTyped(process.cwd(), path)) : typed;
  if (!revoke) values.forEach(kind === 'write' ? checkWritable : checkName);
  const others = before[kind].filter((value) => !values.includes(value));
  return { ...before, [kind]: revoke ? others : [...others, ...new Set(values)] };
}

const linesOf = ({ network, shell, env, write }: Allowances): string[] => [
  ...(network ? ['network'] : []),
  ...(shell ? ['shell'] : []),
  ...env.map((name) => `env ${name}`),
  ...write.map((path) => `write ${path}`),
];

function allow(kind: Kind | undefined, values: string[], options: { revoke?: boolean; json?: boolean }): void {
  const { revoke = false, json } = options;
  const project = projectRoot(realPath(process.cwd()));
  const nothing = allowancesSchema.parse({});
  if (kind || revoke) {
    if (!revoke && holdsHome(project)) {
      throw new CrewError('refused', `An allowance for ${project} would hold for every project.`, 'Run this in one.');
    }
    const after = kind ? changed(loadConfig().allow[project] ?? nothing, kind, values, revoke) : nothing;
    const isEmpty = linesOf(after).length === 0;
    if (!isEmpty || project in loadConfig().allow) editUserConfig(['allow', project], isEmpty ? undefined : after);
  }
  const allowed = allowancesFor(loadConfig(), project);
  const lines = linesOf(allowed).map((line) => `\n  ${line}`);
  if (json) printJson({ project, ...allowed });
  else print(lines.length > 0 ? `Allowed in ${project}:${lines.join('')}` : `Nothing more is allowed in ${project}.`);
}

export const addAllow: AddCommand = (program) => {
  program
    .command('allow')
    .description("widen the sandbox for this project's jobs, or list what is allowed")
    .addArgument(new Argument('[kind]', 'leave it out to list').choices(['network', 'env', 'write', 'shell']))
    .argument('[values...]', 'variable names for env, paths for write')
    .option('--revoke', 'take it back; with no kind, take back everything')
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      examples('allow network', 'allow env DATABASE_URL', 'allow write ~/.gradle', 'allow network --revoke', 'allow'),
    )
    .action(allow);
};
