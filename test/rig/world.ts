// A scratch home and project in which crewmesh and the real vendor CLIs talk to a scripted model.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { networkInterfaces } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { startModel } from './model.ts';

export const REPO = resolve(import.meta.dirname, '../..');
export const CREWMESH = join(REPO, 'dist/crewmesh.cjs');
export const CLI_FOLDER = join(REPO, 'test/clis/node_modules/.bin');
export const VENDORS = ['claude', 'codex', 'gemini'];
export const AGENTS = [...VENDORS, 'local'];

const homeFiles = (url) => ({
  '.gitconfig': '[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n',
  '.claude.json': JSON.stringify({ hasCompletedOnboarding: true }),
  '.codex/config.toml': [
    'model = "scripted"',
    'model_provider = "scripted"',
    'check_for_update_on_startup = false',
    'analytics.enabled = false',
    '[model_providers.scripted]',
    'name = "scripted"',
    `base_url = "${url}/v1"`,
    'wire_api = "responses"\n',
  ].join('\n'),
  '.gemini/settings.json': JSON.stringify({
    general: { enableAutoUpdate: false },
    privacy: { usageStatisticsEnabled: false },
    security: { auth: { selectedType: 'gemini-api-key' } },
  }),
});

function readProc(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}

/** A reply, with the job id and status of its first line. */
export function parseReply(text, isError = false) {
  const [, id, status] = /^(job_[a-z0-9]{8}) (\w+)/.exec(text) ?? [];
  return { text, isError, id, status };
}

/** `files` are committed to the project, which is a git repo unless `git` is false. `undefined` in `env` unsets. */
export async function createWorld({
  script,
  env = {},
  files = { 'README.md': '# A project\n' },
  git = true,
  config,
  homeName = 'home',
} = {}) {
  if (Object.keys(networkInterfaces()).some((name) => name !== 'lo')) {
    throw new Error('Vendor CLIs run only without a network: start this through scripts/offline.mjs.');
  }
  const model = await startModel(script);
  // Codex refuses to run its helpers from under /tmp.
  const root = mkdtempSync('/var/tmp/crewmesh-');
  const [home, project, bin] = [join(root, homeName), join(root, 'project'), join(root, 'bin')];
  const clients = [];

  const world = {
    root,
    home,
    project,
    bin,
    model,
    env: {
      HOME: home,
      PATH: [bin, dirname(process.execPath), '/usr/local/bin', '/usr/bin', '/bin'].join(':'),
      LANG: 'C.UTF-8',
      ANTHROPIC_BASE_URL: model.url,
      ANTHROPIC_API_KEY: 'scripted-anthropic-key',
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      GOOGLE_GEMINI_BASE_URL: model.url,
      GEMINI_API_KEY: 'scripted-gemini-key',
      CREWMESH_BASE_URL: `${model.url}/v1`,
      CREWMESH_MODEL: 'scripted',
      ...env,
    },

    /** Relative to the project, or to the scratch home after `~/`. */
    path: (path) => (path.startsWith('~/') ? join(home, path.slice(2)) : resolve(project, path)),
    read: (path) => readFileSync(world.path(path), 'utf8'),
    exists: (path) => existsSync(world.path(path)),
    write(path, content, mode) {
      mkdirSync(dirname(world.path(path)), { recursive: true });
      const isData = typeof content === 'string' || Buffer.isBuffer(content);
      writeFileSync(world.path(path), isData ? content : JSON.stringify(content, null, 2), { mode });
    },
    configure: (settings) => world.write('~/.config/crewmesh/config.json', settings),
    git: (...args) => execFileSync('git', args, { cwd: project, env: world.env, encoding: 'utf8', stdio: 'pipe' }),

    /** Starts a program in the world. `done` gives { code, stdout, stderr }. */
    start(file, args, { input = '', cwd = project, env: extra } = {}) {
      const child = spawn(file, args, { cwd, env: { ...world.env, ...extra } });
      child.stdin.on('error', () => {});
      if (input !== null) child.stdin.end(input);
      const done = Promise.all([once(child, 'exit'), text(child.stdout), text(child.stderr)]);
      return { child, done: done.then(([[code], stdout, stderr]) => ({ code, stdout, stderr })) };
    },
    run: (file, args, options) => world.start(file, args, options).done,
    cli: (args, options) => world.run(process.execPath, [CREWMESH, ...args], options),

    /** Starts `crewmesh mcp` as a host called `name` would. `call(tool, input)` gives { text, isError, id, status }. */
    async connect({
      name = 'test-host',
      cwd = project,
      env: extra,
      capabilities,
      stderr,
      server = [process.execPath, CREWMESH, 'mcp'],
    } = {}) {
      const client = new Client({ name, version: '1' }, { capabilities });
      const [command, ...args] = server;
      const transport = new StdioClientTransport({ command, args, cwd, stderr, env: { ...world.env, ...extra } });
      clients.push(client);
      await client.connect(transport);
      async function call(tool, input = {}, { meta, ...options } = {}) {
        const request = { name: tool, arguments: input, _meta: meta };
        const { content, isError } = await client.callTool(request, undefined, { timeout: 600_000, ...options });
        return parseReply(content.map((part) => part.text).join('\n'), Boolean(isError));
      }
      return { client, pid: transport.pid, call, close: () => client.close() };
    },

    /** Every live process that has this world's home: [{ pid, command }]. */
    processes: () =>
      readdirSync('/proc')
        .filter((pid) => /^\d+$/.test(pid) && readProc(pid, 'environ').includes(`HOME=${home}`))
        .map((pid) => ({ pid: Number(pid), command: readProc(pid, 'cmdline').replaceAll('\0', ' ').trim() }))
        // It ended between the two reads.
        .filter(({ command }) => command),
    /** The same, without crewmesh's own launchers and servers. */
    agentProcesses: () => world.processes().filter(({ command }) => !/crewmesh\.cjs (mcp|serve)$/.test(command)),

    async close() {
      await Promise.all(clients.map((client) => client.close()));
      model.close();
      for (let left = world.processes(); left.length > 0; left = world.processes()) {
        for (const { pid } of left) killProcess(pid);
        await sleep(20);
      }
      // Killed by force in mid-start, Codex can leave half a sandbox, which has no HOME to be found by.
      for (const pid of readdirSync('/proc')) {
        const command = readProc(pid, 'cmdline');
        if (command.startsWith('bwrap\0') && command.includes(`${root}/`)) killProcess(Number(pid));
      }
      rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    },
  };

  mkdirSync(project);
  mkdirSync(bin);
  // Pi may need another Node, so it comes only with `addPi`.
  for (const name of readdirSync(CLI_FOLDER)) if (name !== 'pi') symlinkSync(join(CLI_FOLDER, name), join(bin, name));
  for (const [path, content] of Object.entries(homeFiles(model.url))) world.write(`~/${path}`, content);
  for (const [path, content] of Object.entries(files)) world.write(path, content);
  if (config) world.configure(config);
  if (git) for (const args of [['init'], ['add', '.'], ['commit', '--allow-empty', '-qm', 'Start']]) world.git(...args);
  return world;
}

export function killProcess(pid, signal = 'SIGKILL') {
  try {
    process.kill(pid, signal);
  } catch {
    // It had ended already.
  }
}
