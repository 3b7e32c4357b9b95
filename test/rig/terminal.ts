// A real terminal for a world: a shell in a tmux server of its own, which ends with the world.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CREWMESH } from './world.ts';

const PATIENCE_MS = 30_000;

export function openTerminal(world, { columns = 80, rows = 24 } = {}) {
  const options = { cwd: world.project, env: { ...world.env, PS1: '$ ' }, encoding: 'utf8' };
  const tmux = (...args) =>
    execFileSync('tmux', ['-u', '-f', '/dev/null', '-S', join(world.root, 'tmux'), ...args], options);
  world.write(join(world.bin, 'crewmesh'), `#!/bin/sh\nexec "${process.execPath}" "${CREWMESH}" "$@"\n`, 0o755);
  tmux('new-session', '-d', '-x', `${columns}`, '-y', `${rows}`, 'bash', '--norc');

  const terminal = {
    tmux,
    screen: ({ colours = false } = {}) => tmux('capture-pane', '-p', ...(colours ? ['-e'] : [])),
    press: (...keys) => tmux('send-keys', ...keys),
    enter: (line) => tmux('send-keys', '-l', line) + terminal.press('Enter'),
    resize: (width, height) => tmux('resize-window', '-x', `${width}`, '-y', `${height}`),
    /** Gives the screen once it shows all of `wanted`: texts or patterns. */
    async shows(...wanted) {
      for (const end = Date.now() + PATIENCE_MS; ; await sleep(50)) {
        const screen = terminal.screen();
        if (wanted.every((one) => (typeof one === 'string' ? screen.includes(one) : one.test(screen)))) return screen;
        if (Date.now() > end) throw new Error(`The screen never showed ${wanted.join(' and ')}:\n${screen}`);
      }
    },
  };
  return terminal;
}
