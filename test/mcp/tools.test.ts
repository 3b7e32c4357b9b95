import { pathToFileURL } from 'node:url';
import { ListRootsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { describe, expect, test } from 'vitest';
import {
  byPrompt,
  CREWMESH,
  calls,
  registerHosts,
  reportsResult,
  runHost,
  startCrew,
  startWorld,
  steps,
  writes,
} from '../rig/index.ts';

const namesFor = async (host) => (await host.client.listTools()).tools.map(({ name }) => name);
const ASKS = ['ask_claude', 'ask_codex', 'ask_gemini', 'ask_local'];

describe('the caller', () => {
  test.each([
    ['claude', { name: 'claude-code' }],
    ['codex', { name: 'codex-mcp-client' }],
    ['gemini', { name: 'gemini-cli-mcp-client' }],
    ['codex', { name: 'claude-code', env: { CREWMESH_PROVIDER: 'codex' } }],
  ])('%s does not have its own tool (%o)', async (own, host) => {
    const crew = await startCrew({ host });
    const names = await namesFor(crew.host);
    expect(ASKS.filter((name) => !names.includes(name))).toEqual([`ask_${own}`]);
    expect(await crew.call(`ask_${own}`, { prompt: 'hi' })).toMatchObject({
      isError: true,
      text: expect.stringContaining('yourself'),
    });
    expect(crew.model.requests).toEqual([]);
  });

  test('an IDE sees all four, and only tools that cannot write are marked read-only', async () => {
    const { tools } = await (await startCrew({ host: { name: 'Cline' } })).host.client.listTools();
    expect(tools.map(({ name }) => name)).toEqual(expect.arrayContaining(ASKS));
    const readOnly = tools.filter(({ annotations }) => annotations?.readOnlyHint).map(({ name }) => name);
    expect(readOnly).toEqual(['wait_job', 'check_job', 'list_jobs', 'diff_job', 'list_workers']);
  });

  test('a real read-only Codex host gets no writer and no output_file', async () => {
    const world = await startWorld();
    await registerHosts(world, ['codex']);
    const ask = (input) => steps(calls('ask_local', { prompt: 'WORK', ...input }), reportsResult);
    world.model.script = byPrompt({
      WRITER: ask({ writable: true }),
      OUTPUT: ask({ output_file: 'out.md' }),
      ELSEWHERE: ask({ writable: true, working_directory: '../other' }),
      WORK: steps(writes('a.txt', 'a\n'), 'wrote'),
    });
    world.write('../other/README.md', '');
    const asCodex = async (mode, prompt) => (await runHost(world, 'codex', prompt, { args: ['-s', mode] })).stdout;
    expect(await asCodex('read-only', 'WRITER')).toContain('you are read-only');
    expect(await asCodex('read-only', 'OUTPUT')).toContain('you are read-only');
    expect(await asCodex('workspace-write', 'ELSEWHERE')).toContain('you may not write to');
    expect(world.git('status', '--short')).toBe('');
    expect(await asCodex('workspace-write', 'WRITER')).toContain('changed: a.txt');
  });
});

describe('the working directory', () => {
  test.each(['/', '~/'])('a host that starts us in %s has to name one', async (start) => {
    const world = await startWorld();
    const host = await world.connect({ cwd: world.path(start) });
    expect((await host.call('ask_local', { prompt: 'hi' })).text).toContain('Pass `working_directory`');
    expect((await host.call('ask_local', { prompt: 'hi', working_directory: world.project })).status).toBe('done');
  });

  test("comes from the host's roots", async () => {
    const world = await startWorld();
    const host = await world.connect({ cwd: '/', capabilities: { roots: {} } });
    host.client.setRequestHandler(ListRootsRequestSchema, () => ({
      roots: [{ uri: pathToFileURL(world.project).href }],
    }));
    await host.call('ask_local', { prompt: 'hi', files: ['README.md'] });
    expect(world.model.requests[0].prompt).toContain('# A project');
  });
});

describe('arguments', () => {
  test('are accepted where their meaning is plain', async () => {
    const crew = await startCrew({ script: steps(writes('a.txt', 'a\n'), 'wrote') });
    const input = {
      prompt: 'hi',
      model: null,
      diff: '',
      owns: [],
      writable: 'true',
      timeout_ms: '60000',
      wait_for_previous: true,
    };
    expect((await crew.call('ask_local', { ...input, files: 'README.md' })).text).toContain('changed: a.txt');
    expect((await crew.call('ask_local', { prompt: 'hi', files: '["README.md"]', workingDirectory: '.' })).status).toBe(
      'done',
    );
    expect(crew.model.requests.at(-1).texts[0]).toContain('# A project');
    crew.write('a.txt', 'older\n');
    const tasks = JSON.stringify([{ id: 1, agent: 'Local', prompt: 'hi', verify: ['test -f a.txt'], after: null }]);
    expect((await crew.call('ask_batch', { tasks, race: 'False' })).text).toMatch(/done · task 1 .*verify: passed/s);
  });

  test('that are wrong are refused, with the cause, before anything starts', async () => {
    const crew = await startCrew();
    crew.write('logo.png', Buffer.from([0x89, 0x50, 0x4e, 0x47, 0, 0]));
    crew.write('utf16.txt', Buffer.from('\uFEFFhello', 'utf16le'));
    crew.write('~/.ssh/config', '');
    const refusals = [
      [{ prompt: ' ' }, 'must not be empty'],
      [{ prompt: undefined }, '`prompt` is required'],
      [{ writeable: false }, 'Did you mean `writable`'],
      [{ own: ['a'], writable: true }, 'Did you mean `owns`'],
      [{ read_only: true, writable: true }, 'not a field'],
      [{ approval_mode: 'plan', writable: true }, 'not a field'],
      [{ no_shell: true, writable: true }, 'not a field'],
      [{ owns: [null], writable: true }, '`owns.0`'],
      [{ cwd: '/var' }, 'not a field'],
      [{ writable: 'maybe' }, '`writable`'],
      [{ writable: false, verify: 'true' }, 'Drop one'],
      [{ writable: false, owns: ['a'] }, 'Drop one'],
      [{ model: '--dangerously-skip-permissions' }, 'not a model name'],
      [{ worker: 'nobody' }, 'no worker "nobody"'],
      [{ files: ['missing.txt'] }, 'missing.txt does not exist'],
      [{ files: ['.'] }, 'Put it in `directories`'],
      [{ files: ['logo.png'] }, 'not UTF-8 text'],
      [{ files: ['utf16.txt'] }, 'not UTF-8 text'],
      [{ files: ['~/.ssh/config'] }, 'credentials'],
      [{ directories: ['~'] }, 'too wide'],
      [{ directories: ['/'] }, 'too wide'],
      [{ directories: ['missing'] }, 'does not exist'],
      [{ working_directory: 'missing' }, 'does not exist'],
      [{ working_directory: '~', writable: true }, 'too wide'],
      [{ output_file: '../out.md' }, 'outside'],
      [{ output_file: '.git/hooks/pre-commit' }, 'settings'],
      [{ output_file: '.claude/settings.json' }, 'settings'],
      [{ diff: 'no-such-ref' }, 'no-such-ref'],
    ];
    for (const [input, cause] of refusals) {
      const reply = await crew.call('ask_local', { prompt: 'hi', ...input });
      expect(reply).toMatchObject({ isError: true, id: undefined, text: expect.stringContaining(cause) });
    }
    for (const job_id of ['../../etc', 'job_../../..', 'job_00000000']) {
      for (const tool of ['wait_job', 'check_job', 'kill_job'])
        expect((await crew.call(tool, { job_id })).text).toContain('no job');
    }
    expect(crew.model.requests).toEqual([]);
    expect((await crew.call('list_jobs')).text).toBe('No jobs.');
  });

  test('files, with a BOM or not, and the diff reach the model', async () => {
    const crew = await startCrew({ files: { 'a.txt': '\uFEFFfirst\r\n' } });
    crew.write('new.txt', 'uncommitted\n');
    await crew.call('ask_local', { prompt: 'Review', files: ['a.txt'], diff: 'main' });
    expect(crew.model.requests[0].prompt).toMatch(
      /^Review\n\n<file path="a.txt">\nfirst\r\n<\/file>\n\n<diff.*\+uncommitted/s,
    );
  });
});

test('a bare `crewmesh` serves a pipe, and its stdout carries only protocol', async () => {
  const world = await startWorld();
  const params = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'script', version: '1' } };
  const requests = [{ method: 'server/discover' }, { method: 'initialize', params }, { method: 'tools/list' }];
  const input = `not json\n${requests.map((request, id) => JSON.stringify({ jsonrpc: '2.0', id, ...request })).join('\n')}\n`;
  const { child, done } = world.start(process.execPath, [CREWMESH], { input: null });
  let heard = '';
  child.stdout.on('data', (chunk) => {
    heard += chunk;
    if (heard.split('\n').length > 3) child.stdin.end();
  });
  child.stdin.write(input);
  const replies = (await done).stdout.trim().split('\n').map(JSON.parse);
  expect(replies.map(({ error, result }) => error?.code ?? Object.keys(result).at(-1))).toEqual([
    -32601,
    'instructions',
    'tools',
  ]);
  await expect.poll(world.processes).toEqual([]);
});
