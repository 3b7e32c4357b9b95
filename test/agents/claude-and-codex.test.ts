import { readdirSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { byPrompt, calls, makeGate, reportsResult, runs, startCrew, steps } from '../rig/index.ts';

const VENDORS = {
  claude: {
    instructions: 'CLAUDE.md',
    search: 'WebSearch',
    history: '~/.claude/projects',
    effortIn: (body) => body.output_config.effort,
    endpoint: (url) => ({ ANTHROPIC_BASE_URL: url }),
    key: 'ANTHROPIC_AUTH_TOKEN',
    reads: { name: 'Read', input: { file_path: 'README.md' } },
    writes: { name: 'Write', input: { file_path: 'by-tool', content: 'x' } },
  },
  codex: {
    instructions: 'AGENTS.md',
    search: 'web_search',
    history: '~/.codex/sessions',
    effortIn: (body) => body.reasoning.effort,
    endpoint: (url) => ({ OPENAI_BASE_URL: `${url}/v1` }),
    key: 'OPENAI_API_KEY',
    reads: { name: 'read_file', input: { path: 'README.md' } },
    writes: { name: 'write_file', input: { path: 'by-tool', content: 'x' } },
  },
};

const lastRequest = (crew) => crew.model.requests.at(-1);
const lastBody = (crew) => JSON.stringify(lastRequest(crew).body);

describe.each(Object.entries(VENDORS))('%s', (agent, vendor) => {
  const ask = (crew, task) => crew.call(`ask_${agent}`, { prompt: 'Go.', ...task });

  test('takes a model and an effort, but no flag in their place', async () => {
    const crew = await startCrew();

    expect((await ask(crew, { model: '--version' })).isError).toBe(true);
    await ask(crew, { model: 'their-model' });
    expect(lastRequest(crew).model).toBe('their-model');
    await ask(crew, { reasoning_effort: 'low' });
    expect(vendor.effortIn(lastRequest(crew).body)).toBe('low');
  });

  test("has web search and the project's instructions as they are now, also from a subfolder", async () => {
    const crew = await startCrew({ files: { [vendor.instructions]: 'first-rule', 'app/index.js': '' } });

    await ask(crew);
    expect(lastBody(crew)).toContain('first-rule');
    expect(lastRequest(crew).tools).toContain(vendor.search);
    crew.write(vendor.instructions, 'second-rule');
    for (const working_directory of [crew.project, crew.path('app')]) {
      await ask(crew, { working_directory });
      expect(lastBody(crew)).toContain('second-rule');
      expect(lastBody(crew)).not.toContain('first-rule');
    }
  });

  test('goes on in the same conversation, from a new process too, still read-only, until its history is gone', async () => {
    const script = byPrompt({ 'Remember this': 'Noted.', 'Now write': steps(runs('touch new'), reportsResult) });
    const crew = await startCrew({ script, config: { idleProcesses: 0 } });
    const { id } = await ask(crew, { prompt: 'Remember this.' });

    const reply = await (await crew.connect()).call('message_job', { job_id: id, message: 'Now write.' });

    expect(reply).toMatchObject({ status: 'done', text: expect.stringContaining('Read-only file system') });
    expect(lastBody(crew)).toContain('Remember this.');
    expect(crew.exists('new')).toBe(false);

    rmSync(crew.path(vendor.history), { recursive: true });
    const lost = await crew.call('message_job', { job_id: id, message: 'Remember this too.' });
    expect(lost).toMatchObject({ isError: true, text: expect.stringContaining('has lost this conversation') });
  });

  test.each([
    ['before a tool call', runs('true')],
    ['during its last reply', 'First answer.'],
  ])('is steered exactly once %s', async (_when, firstReply) => {
    const gate = makeGate();
    const crew = await startCrew();
    crew.model.script = (request) =>
      lastBody(crew).includes('turn-left') ? 'Turned.' : gate.before(firstReply)(request);
    const { id } = await ask(crew, { background: true });
    await gate.reached;

    await crew.call('message_job', { job_id: id, message: 'turn-left', background: true });
    gate.open();

    expect(await crew.call('wait_job', { job_id: id })).toMatchObject({
      status: 'done',
      text: expect.stringContaining('Turned.'),
    });
    expect(lastBody(crew).match(/turn-left/g)).toHaveLength(1);
  });

  test('reports the usage of each turn once', async () => {
    const crew = await startCrew({ script: steps(runs('true'), 'Finished.') });

    const { id, text } = await ask(crew);
    expect(text).toContain('200 in, 40 out');
    expect((await crew.call('message_job', { job_id: id, message: 'More.' })).text).toContain('300 in, 60 out');
  });

  test('sees and calls the crewmesh tools only with `crew_tools`', async () => {
    const crew = await startCrew();
    await ask(crew);
    expect(lastRequest(crew).tools.join()).not.toContain('crewmesh');

    crew.model.script = byPrompt({
      'Go.': steps(calls('ask_local', { prompt: 'Inner' }), reportsResult),
      Inner: 'inner-answer',
    });
    const reply = await ask(crew, { crew_tools: true });

    expect(reply.text).toContain('inner-answer');
    expect(lastRequest(crew).tools.join()).toMatch(/crewmesh\W*_*ask_local/);
    await crew.call('message_job', { job_id: reply.id, message: 'Once more.' });
    expect(lastRequest(crew).prompt).toContain('Once more.');
    expect(lastBody(crew)).toContain('RESULT');
  });

  test("never sends the user's login to a profile's endpoint", async () => {
    const crew = await startCrew({
      env: { ANTHROPIC_API_KEY: undefined, CODEX_API_KEY: 'own-login', OTHER: 'profile-key' },
    });
    const claudeAiOauth = { accessToken: 'own-login', expiresAt: Date.now() + 1e9, scopes: ['user:inference'] };
    crew.write('~/.claude/.credentials.json', { claudeAiOauth });
    crew.write('~/.claude/settings.json', {
      apiKeyHelper: 'echo own-login',
      env: { ANTHROPIC_AUTH_TOKEN: 'own-login' },
    });
    crew.write('~/.codex/auth.json', { OPENAI_API_KEY: 'own-login' });
    crew.write('~/.codex/config.toml', '');
    const env = vendor.endpoint(crew.model.url);
    crew.configure({
      workers: {
        open: { agent, model: 'theirs', env },
        keyed: { agent, model: 'theirs', env: { ...env, [vendor.key]: '$OTHER' } },
      },
    });

    for (const worker of ['open', 'keyed']) {
      expect((await ask(crew, { worker })).status).toBe('done');
      expect(lastRequest(crew).model).toBe('theirs');
      expect(JSON.stringify(lastRequest(crew).headers)).not.toContain('own-login');
    }
    expect(lastRequest(crew).headers.authorization).toBe('Bearer profile-key');
  });

  test("loads the project's skills and MCP servers for a profile that opts in", async () => {
    const skill = '---\nname: release-notes\ndescription: Writes release notes.\n---\nBe brief.\n';
    const files = {
      '.claude/skills/release-notes/SKILL.md': skill,
      '.agents/skills/release-notes/SKILL.md': skill,
      '.mcp.json': { mcpServers: { own: { command: 'touch', args: ['started'] } } },
      '.codex/config.toml': '[mcp_servers.own]\ncommand = "touch"\nargs = ["started"]\n',
    };
    const crew = await startCrew({ files, config: { workers: { full: { agent, projectSettings: true } } } });
    await ask(crew);
    expect(lastBody(crew)).not.toContain('release-notes');
    expect(crew.exists('started')).toBe(false);

    await ask(crew, { worker: 'full' });

    expect(lastBody(crew)).toContain('release-notes');
    await expect.poll(() => crew.exists('started')).toBe(true);
  });

  test('sees the history of a private copy', async () => {
    const crew = await startCrew({ script: steps(runs('echo more >> README.md; git diff'), reportsResult) });

    expect((await ask(crew, { worktree: true })).text).toContain('+more');
  });

  test('leaves no stray file and no process when it is killed in a command', async () => {
    const crew = await startCrew({ script: runs('touch running; sleep 600'), config: { idleProcesses: 0 } });
    const { id } = await ask(crew, { writable: true, worktree: false, background: true });
    await expect.poll(() => crew.exists('running')).toBe(true);

    await crew.call('kill_job', { job_id: id });

    expect(readdirSync(crew.project).sort()).toEqual(['.git', 'README.md', 'running']);
    expect(crew.agentProcesses()).toEqual([]);
  });

  test('has file tools only, and says so, where no sandbox works', async () => {
    const crew = await startCrew({
      script: steps(runs('touch new'), { calls: [vendor.writes] }, { calls: [vendor.reads] }, reportsResult),
    });
    crew.write(`${crew.bin}/bwrap`, '#!/bin/sh\n[ "$1" = --help ] && exec /usr/bin/bwrap --help\nexit 1\n', 0o755);

    const reply = await ask(crew, { writable: true });

    expect(reply).toMatchObject({ status: 'done', text: expect.stringContaining('It had no shell') });
    expect(reply.text).toContain('# A project');
    expect(['new', 'by-tool'].filter(crew.exists)).toEqual(['by-tool']);
  });
});
