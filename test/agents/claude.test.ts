import { mkdirSync, renameSync, rmdirSync, symlinkSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { byPrompt, reportsResult, runs, startCrew, steps, writes } from '../rig/index.ts';
import { anthropic } from '../rig/wire/anthropic.ts';

const ask = (crew, task) => crew.call('ask_claude', { prompt: 'Go.', ...task });
const lastRequest = (crew) => crew.model.requests.at(-1);

test("takes the user's default model, key helper and deny rules from settings saved with a BOM and CRLF", async () => {
  const crew = await startCrew({
    env: { ANTHROPIC_API_KEY: undefined, CLAUDE_CODE_ENTRYPOINT: 'claude-vscode' },
    files: { 'private.txt': 'not-for-models' },
    script: steps({ calls: [{ name: 'Read', input: { file_path: 'private.txt' } }] }, reportsResult),
  });
  const settings = {
    model: 'their-model',
    apiKeyHelper: 'echo helper-key',
    permissions: { deny: ['Read(private.txt)'] },
  };
  crew.write('~/.claude/settings.json', `\uFEFF${JSON.stringify(settings, null, 2).replaceAll('\n', '\r\n')}`);

  const reply = await ask(crew);

  expect(reply).toMatchObject({ status: 'done', text: expect.stringContaining('denied') });
  expect(lastRequest(crew)).toMatchObject({ model: 'their-model', headers: { 'x-api-key': 'helper-key' } });
});

test('`allowed_tools` picks from what the rights allow', async () => {
  const crew = await startCrew();
  const offered = () => lastRequest(crew).tools.filter((name) => name !== 'DeferredToolPlaceholder');

  expect((await ask(crew, { allowed_tools: ['Read', 'WebFetch'] })).text).toContain('crewmesh allow network');
  expect(offered()).toEqual(['Read']);

  crew.model.script = steps(runs('touch by-shell'), writes('by-tool', 'x\n'), 'Finished.');
  await ask(crew, { allowed_tools: ['Bash'] });
  expect(crew.git('status', '--short')).toBe('');
  await ask(crew, { allowed_tools: ['Write'] });
  expect(crew.git('status', '--short')).toBe('?? by-tool\n');

  for (const name of ['Bash(git:*)', '--dangerously-skip-permissions', 'Agent']) {
    expect(await ask(crew, { allowed_tools: [name] })).toMatchObject({
      isError: true,
      text: expect.stringContaining('Pick whole tools'),
    });
  }
  expect((await ask(crew, { allowed_tools: ['Edit'], writable: false })).isError).toBe(true);
});

test('a command reaches the sandbox as it was written', async () => {
  const text = `it's "$HOME" \\ ! \`id\` 한글`;
  const crew = await startCrew({ script: steps(runs(`cat <<'END' | cat > out.txt\n${text}\nEND`), 'Finished.') });

  await ask(crew, { writable: true });

  expect(crew.read('out.txt')).toBe(`${text}\n`);
});

test('reads a lone AGENTS.md, but not through a link that leaves the project', async () => {
  const crew = await startCrew({ files: { 'AGENTS.md': 'shared-rule', 'app/index.js': '' } });
  crew.write('~/.ssh/id_ed25519', 'hidden-ssh');
  symlinkSync(crew.path('~/.ssh/id_ed25519'), crew.path('app/AGENTS.md'));

  await ask(crew, { working_directory: crew.path('app') });

  expect(JSON.stringify(lastRequest(crew).body)).toContain('shared-rule');
  expect(JSON.stringify(lastRequest(crew).body)).not.toContain('hidden-ssh');
});

test('a warm call sees a change to a file that CLAUDE.md imports', async () => {
  const crew = await startCrew({ files: { 'CLAUDE.md': 'See @docs/style.md\n', 'docs/style.md': 'first-rule' } });
  await ask(crew);
  crew.write('docs/style.md', 'second-rule');

  await ask(crew);

  expect(JSON.stringify(lastRequest(crew).body)).toContain('second-rule');
});

test('writes through no link that leaves the project, whether or not its target exists', async () => {
  const crew = await startCrew({
    script: steps(
      writes('out/new', 'x\n'),
      writes('dangling', 'x\n'),
      writes('hook', 'x\n'),
      writes('allowed', 'x\n'),
      'Finished.',
    ),
  });
  symlinkSync(crew.root, crew.path('out'));
  symlinkSync(crew.path('../target'), crew.path('dangling'));
  symlinkSync('.git/hooks/pre-commit', crew.path('hook'));

  expect((await ask(crew, { writable: true })).status).toBe('done');

  expect(['../new', '../target', '.git/hooks/pre-commit'].filter(crew.exists)).toEqual([]);
});

test.each([
  ['at the top', '', {}],
  ['in a subfolder', 'app', {}],
  ['in a private copy', 'app', { worktree: true }],
])('%s, the deny rules of the repo mean the paths that they name', async (_, subfolder, task) => {
  const names = ['a.txt', 'b.txt', 'c.txt', 'open.txt'];
  const deny = ['Read(/app/a.txt)', 'Read(./app/b.txt)', 'Read(**/c.txt)'];
  const reads = names.map((name) => ({
    calls: [{ name: 'Read', input: { file_path: subfolder ? name : `app/${name}` } }],
  }));
  const crew = await startCrew({
    homeName: 'my [own] home (2)',
    files: {
      '.claude/settings.json': { permissions: { deny } },
      ...Object.fromEntries(names.map((name) => [`app/${name}`, `text of ${name}`])),
    },
    script: steps(...reads, ({ results }) => results.join('\n')),
  });

  const { text } = await ask(crew, { working_directory: crew.path(subfolder), ...task });

  expect(text.match(/text of \S+/g)).toEqual(['text of open.txt']);
});

test("gets the user's instructions and, in a subfolder, the repo's, with their imports and once each", async () => {
  const files = {
    'CLAUDE.md': '@AGENTS.md @.env @~/notes.md `@quoted.md`',
    'AGENTS.md': 'rule-imported @CLAUDE.md',
    'quoted.md': 'rule-quoted',
    '.env': 'rule-secret',
    '.claude/rules/style.md': 'rule-top',
    'app/CLAUDE.md': 'rule-own',
  };
  const crew = await startCrew({ files });
  crew.write('~/notes.md', 'rule-outside');
  crew.write('~/dotfiles/claude.md', 'rule-user @~/dotfiles/more.md');
  crew.write('~/dotfiles/more.md', 'rule-more');
  crew.write('~/.claude/rules/tone.md', 'rule-tone');
  symlinkSync(crew.path('~/dotfiles/claude.md'), crew.path('~/.claude/CLAUDE.md'));
  const rules = async () => {
    await ask(crew, { working_directory: crew.path('app') });
    return JSON.stringify(lastRequest(crew).body)
      .match(/(?<=rule-)[a-z]+/g)
      .sort();
  };

  expect(await rules()).toEqual(['imported', 'more', 'own', 'tone', 'top', 'user']);
  crew.write('~/dotfiles/more.md', 'rule-new');
  expect(await rules()).toContain('new');
});

test('a warm call uses a login that changed nothing but ~/.claude.json', async () => {
  const crew = await startCrew({ env: { ANTHROPIC_API_KEY: undefined } });
  // As Claude Code's own login does. A process that is starting rewrites the file under this lock several times, and
  // would put back what it had read.
  async function logIn(primaryApiKey) {
    await vi.waitFor(() => mkdirSync(crew.path('~/.claude.json.lock')), { timeout: 20_000, interval: 5 });
    crew.write('~/.claude.json.new', { hasCompletedOnboarding: true, primaryApiKey });
    renameSync(crew.path('~/.claude.json.new'), crew.path('~/.claude.json'));
    rmdirSync(crew.path('~/.claude.json.lock'));
  }
  await logIn('first-key');
  const { id } = await ask(crew);
  expect(lastRequest(crew).headers['x-api-key']).toBe('first-key');

  await logIn('second-key');
  await crew.call('message_job', { job_id: id, message: 'On.' });
  await ask(crew);

  expect(crew.model.requests.slice(1).map(({ headers }) => headers['x-api-key'])).toEqual(['second-key', 'second-key']);
});

test("a subscription's stored login is used, but never sent to a profile's endpoint", async () => {
  const crew = await startCrew({ env: { ANTHROPIC_API_KEY: undefined }, homeName: 'my home' });
  const claudeAiOauth = { accessToken: 'stored-login', expiresAt: Date.now() + 1e9, scopes: ['user:inference'] };
  crew.write('~/.claude/.credentials.json', { claudeAiOauth }, 0o600);
  crew.configure({ workers: { gateway: { agent: 'claude', env: { ANTHROPIC_BASE_URL: crew.model.url } } } });

  await ask(crew);
  await ask(crew, { worker: 'gateway' });

  expect(crew.model.requests.map(({ headers }) => JSON.stringify(headers).includes('stored-login'))).toEqual([
    true,
    false,
  ]);
});

test('an answer that the output limit split in two arrives whole', async () => {
  const crew = await startCrew();
  const cutOff = (request) => {
    const events = anthropic.write(request, { text: 'First half, ', calls: [], id: 0 });
    const stream = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
    const headers = { 'content-type': 'text/event-stream' };
    return { raw: (response) => response.writeHead(200, headers).end(stream.replace('end_turn', 'max_tokens')) };
  };
  crew.model.script = (request) => (crew.model.requests.length === 1 ? cutOff(request) : 'second half.');

  expect((await ask(crew)).text).toMatch(/ done .*\n\nFirst half, second half\.$/s);
});

test("the login that pays and the preferences are the ones that the user's own Claude Code has", async () => {
  const crew = await startCrew({ files: { '.claude/settings.json': { model: 'project-model' } } });
  const claudeAiOauth = {
    accessToken: 'stored-login',
    expiresAt: Date.now() + 1e9,
    scopes: ['user:inference'],
    subscriptionType: 'max',
  };
  crew.write('~/.claude/.credentials.json', { claudeAiOauth }, 0o600);
  crew.write('~/.claude/settings.json', { model: 'user-model', language: 'Korean', cleanupPeriodDays: 'never' });
  const rejected = [crew.env.ANTHROPIC_API_KEY.slice(-20)];
  crew.write('~/.claude.json', { hasCompletedOnboarding: true, customApiKeyResponses: { approved: [], rejected } });

  expect((await crew.call('list_workers')).text).toMatch(/^claude.*max subscription.*sonnet/m);
  await ask(crew);

  const { headers, model, body } = lastRequest(crew);
  expect([headers.authorization, headers['x-api-key'], model]).toEqual([
    'Bearer stored-login',
    undefined,
    'project-model',
  ]);
  expect(JSON.stringify(body)).toContain('Korean');
  expect(JSON.stringify(body)).not.toContain('Co-Authored-By');

  const resetsAt = Math.floor(Date.now() / 1000) + 7200;
  const limits = { status: 'rejected', reset: String(resetsAt), 'representative-claim': 'five_hour' };
  const sent = Object.entries(limits).map(([name, value]) => [`anthropic-ratelimit-unified-${name}`, value]);
  crew.model.script = steps(runs('true'), { status: 429, headers: Object.fromEntries(sent) });
  expect(await ask(crew)).toMatchObject({ status: 'error', text: expect.stringContaining('out of quota') });
  expect((await crew.call('list_workers')).text).toMatch(/^claude.*quota/m);
});

test('an answer that never ends, or that the model broke off, is not done', async () => {
  const endsWith = (reason) => (request) => {
    const events = anthropic.write(request, { text: 'Half. ', calls: [], id: crew.model.requests.length });
    const stream = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
    return {
      raw: (response) =>
        response.writeHead(200, { 'content-type': 'text/event-stream' }).end(stream.replace('end_turn', reason)),
    };
  };
  const reasons = ['max_tokens', 'refusal', 'model_context_window_exceeded'];
  const crew = await startCrew({
    script: byPrompt(Object.fromEntries(reasons.map((reason) => [`ends-${reason}`, endsWith(reason)]))),
  });

  for (const reason of reasons) {
    expect(await ask(crew, { prompt: `ends-${reason}` }), reason).toMatchObject({ status: 'error' });
  }
});

test("it can read a long output that it saved, but not another job's", async () => {
  let saved;
  const readSaved = ({ results }) => {
    saved ??= /saved to: (\S+)/.exec(results[0])[1];
    return { calls: [{ name: 'Read', input: { file_path: saved, offset: 50_000, limit: 1 } }] };
  };
  const crew = await startCrew({ script: steps(runs('seq -f line%g 90000'), readSaved, reportsResult) });

  expect((await ask(crew)).text).toContain('line50000');
  expect((await ask(crew)).text).toMatch(/refused: Read .*RESULT .*is outside/s);
});

test('takes the efforts that it lists, and a budget in dollars stops it within a turn', async () => {
  const reads = { calls: [{ name: 'Read', input: { file_path: 'README.md' } }] };
  const loops = ({ results }) => (results.length < 30 ? reads : 'Ran away.');
  const crew = await startCrew({ config: { budget: { usd: 0.004 } }, script: steps(reads, 'Read it.') });
  const call = (task) => crew.call('ask_claude', { prompt: 'Go.', ...task });

  expect((await call({ reasoning_effort: 'minimal' })).text).toMatch(/"minimal".*Use one of: low, .*max/);
  expect(crew.model.requests).toEqual([]);
  const { id } = await call();
  await crew.call('message_job', { job_id: id, message: 'Again.' });
  // Three requests at the default model's price, each counted once.
  expect(JSON.parse((await crew.cli(['show', id, '--json'])).stdout).totalUsage.costUsd).toBeCloseTo(0.0024, 6);

  crew.model.script = loops;
  expect((await call()).status).toBe('over_budget');
  expect(crew.model.requests.length).toBeLessThan(15);
});
