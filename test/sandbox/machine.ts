// A scratch home and project, in which commands run as a job's would. It needs no vendor CLI, so it works on macOS too.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join, resolve } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { runShell } from '../../src/sandbox/shell.ts';

export const rightsWith = ({ allow, ...more } = {}) => ({
  write: true,
  shell: true,
  directories: [],
  files: [],
  allow: { network: false, shell: false, env: [], write: [], ...allow },
  ...more,
});

/** `files` are committed to the project, which lies in the home. */
export function startMachine({ files = { 'README.md': '# A project\n' }, env = {}, commit = true } = {}) {
  const root = realpathSync(mkdtempSync('/var/tmp/crewmesh-'));
  const [home, project] = [join(root, 'home'), join(root, 'home', 'code', 'project')];
  const PATH = [dirname(process.execPath), '/usr/local/bin', '/usr/bin', '/bin'].join(':');
  for (const name of Object.keys(process.env))
    if (!/^(CI|TMPDIR|VITEST.*|CREWMESH_.*)$/.test(name)) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries({ HOME: home, PATH, ...env })) vi.stubEnv(name, value);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    execFileSync('chmod', ['-R', 'u+rwX', root]);
    rmSync(root, { recursive: true, force: true });
  });

  const path = (name) => (name.startsWith('~/') ? join(home, name.slice(2)) : resolve(project, name));
  const machine = {
    home,
    project,
    path,
    read: (name) => readFileSync(path(name), 'utf8'),
    exists: (name) => existsSync(path(name)),
    write(name, content, mode) {
      mkdirSync(dirname(path(name)), { recursive: true });
      writeFileSync(path(name), content, { mode });
    },
    writeAll(contents) {
      for (const [name, content] of Object.entries(contents)) machine.write(name, content);
    },
    /** As the user, outside the sandbox. */
    user: (command) => execFileSync('bash', ['-ec', command], { cwd: project, encoding: 'utf8', stdio: 'pipe' }),
    /** As a job. `mend` is the line that the sandbox's diagnosis suggests. */
    async sh(
      command,
      {
        folder = project,
        copy,
        seesTrueFiles,
        timeoutMs = 60_000,
        signal = new AbortController().signal,
        ...rights
      } = {},
    ) {
      const result = await runShell(command, {
        folder,
        copy,
        seesTrueFiles,
        rights: rightsWith(rights),
        timeoutMs,
        signal,
      });
      return { ...result, mend: result.blame?.mend };
    },
  };
  machine.writeAll({
    '~/.gitconfig': '[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n',
    ...files,
  });
  machine.user(commit ? 'git init -q; git add -f .; git commit -qm Start' : 'git init -q');
  return machine;
}

/** A server that says `up` and hangs up. */
export async function listen(...address) {
  const server = createServer((socket) => socket.on('error', () => {}).end('up')).listen(...address);
  await once(server, 'listening');
  onTestFinished(() => server.close());
  return server;
}

export const connectTo = (target) => `node -e 'require("net").connect(${JSON.stringify(target)}).pipe(process.stdout)'`;
