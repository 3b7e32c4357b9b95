// The user's side of a set-up: their tools, the packages that they once downloaded, and their shell.
import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import which from 'which';
import { CREWMESH, createWorld } from '../test/rig/world.ts';

const CACHE = join(homedir(), '.cache/crewmesh-test');
const SYSTEM_PATH = [dirname(process.execPath), '/usr/local/bin', '/usr/bin', '/bin'];
const LOCKFILES = ['package-lock.json', 'pnpm-lock.yaml', 'yarn.lock', 'uv.lock', 'Cargo.lock', 'go.sum'];

/** All that a download gets of our own environment. */
const OF_THE_NETWORK =
  /_proxy$|SSL_CERT|_CA_(BUNDLE|CERTS)$|^(PIP_CERT|GOPROXY|COREPACK_(NPM_REGISTRY|INTEGRITY_KEYS))$/i;

/** The system's own first, since a version manager's shim does not work in a scratch home. */
const findTool = (name) =>
  which.sync(name, {
    nothrow: true,
    path: [...SYSTEM_PATH, process.env.PATH, join(CACHE, name, 'bin')].join(delimiter),
  });

export const missingTools = ({ needs = [] }) => needs.filter((name) => !findTool(name));

function variablesFor({ needs = [] }, home, first = []) {
  const tools = needs.map((name) => dirname(findTool(name)));
  return {
    HOME: home,
    PATH: [...new Set([...first, join(home, '.local/bin'), ...SYSTEM_PATH, ...tools])].join(delimiter),
    ...(needs.includes('cargo') && { RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), '.rustup') }),
    // Java takes its home from the user's account, whatever HOME says. The rest makes it start sooner.
    ...(needs.includes('java') && {
      JAVA_TOOL_OPTIONS: `-Duser.home=${home} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC`,
    }),
  };
}

function writeFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    const text = typeof content === 'string' ? content : `${JSON.stringify(content, null, 2)}\n`;
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  }
}

function copyLockfiles(from, to) {
  for (const name of LOCKFILES) if (existsSync(join(from, name))) copyFileSync(join(from, name), join(to, name));
}

function downloadsOf({ name, fetch, files }) {
  const hash = createHash('sha256').update(JSON.stringify([fetch, files]));
  return join(CACHE, 'setups', `${name}-${hash.digest('hex').slice(0, 8)}`);
}

export const isFetched = (setup) => !setup.fetch || existsSync(downloadsOf(setup));

/** The only step that uses the network. It runs package managers, and no agent. */
export function fetchPackages(setup) {
  const partial = `${downloadsOf(setup)}.partial`;
  const home = join(partial, 'home');
  const project = mkdtempSync(join(tmpdir(), 'crewmesh-fetch-'));
  try {
    mkdirSync(home, { recursive: true });
    writeFiles(project, setup.files);
    const network = Object.fromEntries(Object.entries(process.env).filter(([name]) => OF_THE_NETWORK.test(name)));
    const { status, stdout } = spawnSync('bash', ['-ec', `exec 2>&1; ${setup.fetch}`], {
      cwd: project,
      env: { ...network, ...variablesFor(setup, home), npm_config_audit: 'false' },
      encoding: 'utf8',
    });
    if (status !== 0) throw new Error(`The packages of ${setup.name} could not be fetched:\n${stdout}`);
    copyLockfiles(project, partial);
    renameSync(partial, downloadsOf(setup));
  } finally {
    rmSync(project, { recursive: true, force: true });
  }
}

/** A world in which the user has cloned, installed, built and tested the project, and left all output in place. */
export async function openSetup(setup) {
  const world = await createWorld({ files: {}, git: false });
  try {
    const top = world.path(setup.at ?? '.');
    const folder = resolve(top, setup.folder ?? '.');
    const activate = setup.activate ?? ':';
    Object.assign(world.env, variablesFor(setup, world.home, [world.bin]));

    async function run(command, cwd, env) {
      const { code, stdout } = await world.run('bash', ['--norc', '-ec', `exec 2>&1\n${command}`], { cwd, env });
      if (code !== 0) throw new Error(`In the user's own shell, this failed: ${command}\n${stdout}`);
    }
    const user = {
      world,
      folder,
      check: () => run(`${activate}\n${setup.check} || exit`, folder),
      /** Starts crewmesh as a host would that was started from the user's shell. */
      connect: (env) =>
        world.connect({
          cwd: folder,
          env,
          server: ['bash', '--norc', '-ec', `${activate}; exec "$@"`, 'bash', process.execPath, CREWMESH, 'mcp'],
        }),
    };

    writeFiles(top, setup.files);
    if (setup.fetch) {
      // Caches tell the age of an entry by its times, which `cp -a` keeps.
      execFileSync('cp', ['-a', `${downloadsOf(setup)}/home/.`, world.home]);
      copyLockfiles(downloadsOf(setup), top);
    }
    await run('git init -q && git add . && git commit -qm Start || exit', top);
    if (setup.install) await run(`${setup.install} || exit`, top, { npm_config_offline: 'true' });
    await user.check();
    return user;
  } catch (error) {
    await world.close();
    throw error;
  }
}
