// These need neither the offline rig nor a vendor CLI, so they also run on macOS and Windows.
import { execFile, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { version } from '../../package.json';
import { agentsOf } from '../../src/agents/registry.ts';
import { configSchema } from '../../src/config/schema.ts';
import { askSchema } from '../../src/mcp/tools/ask.ts';
import { CREWMESH, REPO, reportsResult, startModel, steps } from '../rig/index.ts';

const home = mkdtempSync(join(tmpdir(), 'crewmesh-'));
const project = join(home, '내 project');
mkdirSync(project);
afterAll(() => rmSync(home, { recursive: true, force: true, maxRetries: 5 }));

function cli(args, more) {
  const env = { HOME: home, USERPROFILE: home, PATH: process.env.PATH, ...more };
  return new Promise((resolve) => {
    execFile(process.execPath, [CREWMESH, ...args], { cwd: project, env }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    ).stdin.end();
  });
}

test('every command is in the manual, and its help has examples that use its own flags', async () => {
  const { stdout } = await cli(['--help']);
  const names = [...stdout.split('Commands:')[1].matchAll(/^ {2}(?!help)([a-z-]+)/gm)].map(([, name]) => name);
  const manual = readFileSync(join(REPO, 'docs/cli.md'), 'utf8');
  expect(stdout).toContain('Exit codes');
  expect(names).toEqual(expect.arrayContaining(['run', 'watch', 'install']));

  for (const name of names) {
    const [options, examples] = (await cli([name, '--help'])).stdout.split('Examples:');
    expect(manual).toMatch(new RegExp(`\`${name}[ \`]`));
    expect(examples, name).toContain(`crewmesh ${name}`);
    for (const flag of examples.replace(/"[^"]*"/g, '').match(/--[a-z-]+/g) ?? []) expect(options).toContain(flag);
  }
});

test('run has a flag for each task field of each agent, and no other', async () => {
  const fields = agentsOf(configSchema.parse({})).flatMap((agent) => Object.keys(askSchema(agent).shape));
  const flags = [...(await cli(['run', '--help'])).stdout.matchAll(/^ {2}--([a-z-]+)/gm)].map(([, flag]) => flag);

  expect(new Set([...flags.map((flag) => flag.replaceAll('-', '_')), 'prompt'])).toEqual(
    new Set(
      [...fields, 'agent', 'race', 'best', 'no_land', 'no_worktree', 'stdin', 'json'].filter((flag) => flag !== 'land'),
    ),
  );
});

test('--version prints the version', async () => {
  expect(await cli(['--version'])).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
});

test.for([
  [['wacth'], 'Did you mean watch?'],
  [['run', 'Hi', '--writeable'], 'Did you mean --writable?'],
  [['run'], 'There is no task. Give it in quotes'],
  [['run', '--files', 'a.txt', 'Hi'], 'before any list of paths'],
  [['run', 'Hi', '--agent', 'cluade'], 'Use one of: claude,'],
  [['run', 'Hi', '--timeout-ms', 'soon'], '`--timeout-ms`'],
  [['run', 'Hi', '--agent', 'gemini', '--reasoning-effort', 'high'], 'gemini takes no --reasoning-effort'],
  [['run', 'Hi', '--verify', 'a', '--verify', 'b'], '--verify a and --verify b cannot both hold. Join'],
  [['run', 'Hi', '--worktree', '--no-worktree'], 'cannot both hold'],
  [['message', 'last', 'Hi', '--agent', 'a', '--agent=b'], 'cannot both hold'],
  [['run', 'Hi', '--agent', 'codex', '--agent', 'claude', '--model', 'x'], '--model is for one agent'],
  [['run', 'Hi', '--race'], 'needs several agents'],
  [['batch', 'absent.json'], 'does not exist'],
  [['jobs', '--limit', 'all'], 'whole number'],
  [['show', '../x'], 'There is no job "../x". Find its id with `crewmesh jobs`.'],
  [['wait', 'job_00000000'], 'There is no job'],
])('%j is refused with the next step', async ([args, message]) => {
  expect(await cli(args)).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
});

test('the local worker reads a file in a background job, which another command waits for', async () => {
  const model = await startModel(steps({ calls: [{ name: 'read_file', input: { path: 'a.txt' } }] }, reportsResult));
  onTestFinished(model.close);
  writeFileSync(join(project, 'a.txt'), '안녕하세요\n');
  const endpoint = { CREWMESH_BASE_URL: model.url, CREWMESH_MODEL: 'scripted' };

  const { id } = JSON.parse((await cli(['run', 'Read a.txt', '--background', '--json'], endpoint)).stdout);

  expect(await cli(['wait', id])).toMatchObject({ code: 0, stdout: expect.stringContaining('안녕하세요') });
});

test('docs/tools.md is what the tool declarations give', () => {
  const args = ['--import', 'tsx', 'scripts/generate-tool-docs.ts', '--check'];
  expect(spawnSync(process.execPath, args, { cwd: REPO, encoding: 'utf8' })).toMatchObject({ status: 0, stderr: '' });
});
