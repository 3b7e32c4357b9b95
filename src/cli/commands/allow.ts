import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { Argument } from 'commander';
import { type Allowances, allowancesSchema, hostName, variableName } from '../../config/allowances.ts';
import { editUserConfig } from '../../config/edit.ts';
import { allowancesFor, loadConfig } from '../../config/load.ts';
import { privatePathTest } from '../../sandbox/private-paths.ts';
import { CrewError } from '../../system/errors.ts';
import { isInside, realPath, resolveTyped } from '../../system/files.ts';
import { projectRoot } from '../../workspace/snapshots/snapshot.ts';
import { type AddCommand, examples } from '../command.ts';
import { print, printJson } from '../output.ts';

type Kind = keyof Allowances;

const holdsHome = (path: string): boolean => isInside(path, realPath(homedir()));

function checkPath(path: string): void {
  if (holdsHome(path) || privatePathTest()(path)) {
    throw new CrewError('refused', `${path} holds credentials or settings.`, 'Name only the folder that is needed.');
  }
  if (!existsSync(path)) throw new CrewError('bad_input', `${path} does not exist.`, 'Create it first.');
}

// A bad value is not repeated, since it may be NAME=key or a URL with a password.

function checkName(name: string): void {
  if (variableName.safeParse(name).success) return;
  throw new CrewError('bad_input', 'That is no variable name.', 'Give the name alone.');
}

function checkHost(host: string): void {
  if (hostName.safeParse(host).success) return;
  throw new CrewError(
    'bad_input',
    'That is no host name.',
    "Give one such as registry.npmjs.org, '*.example.com' or nexus:8081.",
  );
}

function checkPort(port: string): void {
  if (!/^[1-9]\d*$/.test(port) || Number(port) > 65_535) {
    throw new CrewError('bad_input', 'That is no port.', 'Give a number, such as 5432.');
  }
  if (Number(port) >= 1024 || process.platform !== 'linux') return;
  throw new CrewError(
    'bad_input',
    'The sandbox cannot offer a port below 1024.',
    'Use a higher one, or `crewmesh allow network`.',
  );
}

const asPath = (typed: string): string => resolveTyped(process.cwd(), typed);

/** For each kind that takes values, how one is stored and how it is checked. */
const LISTS = {
  port: { normalise: String, check: checkPort },
  host: { normalise: (typed: string) => typed.toLowerCase(), check: checkHost },
  env: { normalise: String, check: checkName },
  read: { normalise: asPath, check: checkPath },
  write: { normalise: asPath, check: checkPath },
  projects: { normalise: asPath, check: checkPath },
};
const SWITCHES = ['network', 'shell'] as const;
const KINDS = [...SWITCHES, ...Object.keys(LISTS)] as Kind[];

function changed(before: Allowances, kind: Kind, typed: string[], revoke: boolean): Allowances {
  const isSwitch = kind === 'network' || kind === 'shell';
  if (isSwitch === typed.length > 0) {
    const happened = `\`allow ${kind}\` takes ${isSwitch ? 'no value' : 'at least one value'}.`;
    throw new CrewError('bad_input', happened, 'See `crewmesh allow --help`.');
  }
  if (isSwitch) return { ...before, [kind]: !revoke };
  const values = typed.map(LISTS[kind].normalise);
  if (!revoke) values.forEach(LISTS[kind].check);
  const others = (before[kind] ?? []).map(String).filter((value) => !values.includes(value));
  const after = revoke ? others : [...others, ...new Set(values)];
  return { ...before, [kind]: kind === 'port' ? after.map(Number) : after };
}

const linesOf = (allowed: Allowances): string[] =>
  KINDS.flatMap((kind) => {
    const granted = allowed[kind];
    if (Array.isArray(granted)) return granted.map((value) => `${kind} ${value}`);
    return granted ? [kind] : [];
  });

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
    .addArgument(new Argument('[kind]', 'leave it out to list').choices(KINDS))
    .argument('[values...]', 'ports, host names, variable names or paths')
    .option('--revoke', 'take it back; with no kind, take back everything')
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      examples(
        'allow port 5432',
        'allow host registry.npmjs.org',
        'allow env DATABASE_URL',
        'allow read ../shared',
        'allow network --revoke',
        'allow',
      ),
    )
    .action(allow);
};
