import type { View } from './view.ts';

function networkOf({ rights: { allow } }: View): string {
  if (allow.network) return 'They may use the network.';
  const reached = [...(allow.port ?? []).map((port) => `localhost:${port}`), ...(allow.host ?? [])];
  return `They have no network${reached.length > 0 ? ` except ${reached.join(', ')}` : ''}, but can reach servers that they start.`;
}

/** A worker's real rights. It names no job and no copy, so that a vendor can cache the prompt that it starts. */
export function briefing(view: View, hasShell: boolean): string {
  const { rights, copy } = view;
  const writes =
    copy && !copy.isShared
      ? 'You work in a private copy of the project. You may change its files and use git there; only changes to files are kept.'
      : "You may change files in the working directory, but not git's or an agent's settings.";
  return [
    rights.write ? writes : 'The project is read-only for you.',
    'Secrets, most of the home folder, and ignored files other than dependencies and build output are hidden.',
    ...(rights.denied
      ? ['So is what the deny rules of whoever asked name. It is still there, and you may not change it.']
      : []),
    hasShell ? `Commands run in a sandbox and end with your turn. ${networkOf(view)}` : 'You cannot run commands.',
    'Do not try to get round these limits. If one stops you, say so.',
  ].join('\n');
}
