import type { Confine } from './confinement.ts';
import { relay } from './network.ts';
import type { Rule } from './rules.ts';

function mount(rule: Rule, canOverlay: boolean): string[] {
  const { path } = rule;
  switch (rule.access) {
    case 'read':
      return ['--ro-bind-try', rule.source ?? path, path];
    case 'write':
      return ['--bind', rule.source ?? path, path];
    case 'empty':
      return ['--tmpfs', path];
    case 'replaced':
      return ['--ro-bind', rule.source, path];
    case 'cache':
      return canOverlay ? ['--overlay-src', path, '--tmp-overlay', path] : ['--ro-bind-try', path, path];
    case 'scratch':
      return canOverlay ? ['--overlay-src', path, '--tmp-overlay', path] : ['--tmpfs', path];
    case 'overlay':
      // A source is looked up outside the sandbox, where the project's path is still the user's folder.
      return [...rule.lower.flatMap((lower) => ['--overlay-src', lower]), '--overlay', rule.upper, rule.work, path];
  }
}

/** A sandbox that holds only what the rules show. */
export const bubblewrap =
  (program: string, canOverlay: boolean): Confine =>
  (argv, { rules, cwd, network }) => [
    ...[program, '--dev', '/dev', '--proc', '/proc'],
    ...rules.flatMap((rule) => mount(rule, canOverlay)),
    ...(typeof network === 'object' ? ['--ro-bind', network.folder, network.folder] : []),
    ...['--remount-ro', '/', '--chdir', cwd],
    // Root would otherwise keep the capability to undo these mounts.
    ...['--unshare-all', '--cap-drop', 'ALL', '--die-with-parent', '--new-session'],
    ...(network === true ? ['--share-net'] : []),
    '--',
    ...(typeof network === 'object' ? relay(network) : []),
    ...argv,
  ];

/** The arguments for the machine as it is, but for what the rules change. */
export const remounting = (rules: Rule[], cwd: string): string[] => [
  ...['--dev-bind', '/', '/'],
  ...rules.flatMap((rule) => mount(rule, true)),
  ...['--chdir', cwd, '--'],
];
