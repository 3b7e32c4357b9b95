import { expect, test } from 'vitest';
import { needs, startWorld } from '../rig/index.ts';
import { openTerminal } from '../rig/terminal.ts';

const SHELLS = {
  bash: ['bash --norc', 'eval "$(crewmesh completion bash)"'],
  zsh: ['zsh -f', 'autoload -Uz compinit; compinit -uD; eval "$(crewmesh completion zsh)"'],
  fish: ['fish --no-config', 'crewmesh completion fish | source'],
};

test.for(Object.keys(SHELLS))('%s completes commands, flags, choices, paths and job ids', async (shell, context) => {
  for (const program of ['tmux', shell]) needs(context, program);
  const world = await startWorld();
  const { id } = JSON.parse((await world.cli(['run', 'Hi', '--json'])).stdout);
  const terminal = openTerminal(world, { columns: 160 });
  const [start, setUp] = SHELLS[shell];
  terminal.enter(start);
  terminal.enter(`${setUp}; echo set''up`);
  await terminal.shows('setup');

  const type = (...parts) => {
    for (const part of parts) terminal.press('-l', '--', part) + terminal.press('Tab');
  };
  type('crewmesh ru', '"a b" --agent=cod', '--no-l', '--files READ');
  await terminal.shows('crewmesh run "a b" --agent=codex --no-land --files README.md');
  terminal.press('C-u');
  type('crewmesh jobs --status f');
  await terminal.shows('crewmesh jobs --status failed');
  terminal.press('C-u');
  type('crewmesh wait j', 'la');
  expect(await terminal.shows(/wait job_\w+ last/)).toContain(`crewmesh wait ${id} last`);
});
