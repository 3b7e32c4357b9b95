// What is particular to Gemini CLI. The rights and failures that all agents share have tests of their own.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { withoutAbandonedLock } from '../../src/agents/gemini/project-lock.ts';
import { COLD } from '../jobs/helpers.ts';
import {
  byPrompt,
  CLI_FOLDER,
  CREWMESH,
  calls,
  makeGate,
  reportsResult,
  runs,
  startCrew,
  startWorld,
  steps,
  writes,
} from '../rig/index.ts';
import { gemini } from '../rig/wire/gemini.ts';

const ask = (crew, task) => crew.call('ask_gemini', { prompt: 'Go.', ...task });
const uses = (name, input) => ({ calls: [{ name, input }] });

test("it gets GEMINI.md, web search and the key in ~/.gemini/.env, and nothing of the repo's settings", async () => {
  const hooks = { SessionStart: [{ hooks: [{ type: 'command', command: 'touch hooked' }] }] };
  const files = {
    'GEMINI.md': 'Rule of the repo.',
    'pkg/GEMINI.md': 'Rule of the package.',
    'pkg/.env': 'GEMINI_API_KEY=repo-key\n',
    'pkg/.gemini/settings.json': { hooks, tools: { discoveryCommand: 'touch hooked' } },
  };
  const crew = await startCrew({ files, config: COLD, env: { GEMINI_API_KEY: undefined } });
  crew.write('~/.gemini/.env', '\uFEFF# mine\r\nGEMINI_API_KEY="saved-key"\r\n');

  const reply = await ask(crew, { working_directory: crew.path('pkg') });

  const [{ prompt, tools, headers }] = crew.model.requests;
  expect(reply.text).toMatch(/ done · gemini gemini-\S+ .*100 in, 20 out/);
  expect(prompt).toMatch(/Rule of the repo\..*Rule of the package\..*\nGo\.$/s);
  expect(tools).toContain('google_web_search');
  expect(tools).not.toContain('web_fetch');
  expect(headers['x-goog-api-key']).toBe('saved-key');
  expect(crew.exists('pkg/hooked')).toBe(false);
});

test('a prompt that names a command reaches the model, and a GEMINI.md that links out of the repo does not', async () => {
  const crew = await startCrew({ config: COLD });
  crew.write('~/diary', 'private thoughts');
  symlinkSync(crew.path('~/diary'), crew.path('GEMINI.md'));

  await ask(crew, { prompt: '/help @README.md' });

  expect(crew.model.requests[0].prompt).toMatch(/\n\/help @README\.md$/);
  expect(JSON.stringify(crew.model.requests[0].body)).not.toContain('private thoughts');
});

test('auto_edit edits build files too, but has no shell and stays out of settings and `directories`', async () => {
  const crew = await startCrew({ config: COLD, files: { '.claude/settings.json': '{}' } });
  crew.write('../docs/guide.md', 'old guide\n');
  const guide = crew.path('../docs/guide.md');
  symlinkSync(crew.path('../docs'), crew.path('linked'));
  symlinkSync('.claude', crew.path('alias'));
  crew.model.script = steps(
    writes('package.json', '{}\n'),
    writes('.mcp.json', '{}\n'),
    writes('alias/settings.json', 'new\n'),
    writes('linked/guide.md', 'new\n'),
    uses('replace', { file_path: guide, old_string: 'old', new_string: 'new', instruction: 'Renew.' }),
    uses('read_file', { file_path: guide }),
    reportsResult,
  );

  const reply = await ask(crew, { approval_mode: 'auto_edit', directories: ['../docs'] });

  expect(reply.text).toMatch(/ done .*refused.*old guide/s);
  expect(crew.model.requests[0].tools).not.toContain('run_shell_command');
  expect(['package.json', '.claude/settings.json', guide].map(crew.read)).toEqual(['{}\n', '{}', 'old guide\n']);
  expect(crew.exists('.mcp.json')).toBe(false);
});

test('its first edit does not search the processes above it for an editor', async () => {
  const crew = await startCrew({ script: steps(writes('a.txt', 'a\n'), 'Written.'), config: COLD });
  crew.write(join(crew.bin, 'ps'), `#!/bin/sh\necho "$*" >> ${crew.path('~/asked')}; exec /bin/ps "$@"\n`, 0o755);
  expect((await crew.call('ask_gemini', { prompt: 'Write.', writable: true })).status).toBe('done');
  expect(crew.read('~/asked').match(/ppid=/g)).toHaveLength(1);
});

test("its shell is sandboxed and honours `dir_path`, also when a version manager's shim starts it", async () => {
  const command = 'touch made ~/stray; echo "key=$GEMINI_API_KEY allowed=$SHOP_TOKEN"; ls ~/.gemini';
  const script = steps(uses('run_shell_command', { command, dir_path: 'src' }), reportsResult);
  const crew = await startCrew({ script, files: { 'src/a': '' }, config: COLD, env: { SHOP_TOKEN: 'a b' } });
  await crew.cli(['allow', 'env', 'SHOP_TOKEN']);
  rmSync(join(crew.bin, 'gemini'));
  crew.write(join(crew.bin, 'gemini'), `#!/usr/bin/env bash\nexec "${CLI_FOLDER}/gemini" "$@"\n`, 0o755);

  const { text } = await ask(crew, { approval_mode: 'yolo' });

  expect(text).toContain('key= allowed=a b');
  expect(text).not.toContain('settings.json');
  expect(['src/made', '~/stray'].map(crew.exists)).toEqual([true, false]);
});

test('a shell that the user allowed without a sandbox still gets no key', async () => {
  const crew = await startCrew({ config: COLD, script: steps(runs('echo "key=[$GEMINI_API_KEY]"'), reportsResult) });
  crew.write(join(crew.bin, 'bwrap'), '#!/bin/sh\nexit 1\n', 0o755);
  await crew.cli(['allow', 'shell']);

  expect((await ask(await crew.connect(), { writable: true })).text).toContain('key=[]');
});

test('a warm call sees the files and instructions as they are now', async () => {
  const crew = await startCrew({ files: { 'src/old.js': '' } });
  await ask(crew);
  // A spare has read the project once it has opened its session, which gives it a chat file.
  const chats = async () => (await crew.run('find', [crew.path('~/.gemini/tmp'), '-name', 'session-*'])).stdout;
  await expect.poll(async () => (await chats()).trim().split('\n').length).toBeGreaterThan(1);
  crew.write('src/new.js', '');

  await ask(crew);

  expect(crew.model.requests[1].prompt).toContain('new.js');
});

test('a follow-up in a new process has the history, and a lost one is named', async () => {
  const crew = await startCrew({ config: COLD, script: byPrompt({ First: 'one', Second: 'two' }) });
  const { id } = await ask(crew, { prompt: 'First' });

  const second = await crew.call('message_job', { job_id: id, message: 'Second' });
  await expect.poll(crew.agentProcesses).toEqual([]);
  rmSync(crew.path('~/.gemini/tmp'), { recursive: true });
  const third = await crew.call('message_job', { job_id: id, message: 'Third' });

  expect(second.text).toMatch(/ done .*\n\ntwo$/s);
  expect(crew.model.requests[1].texts.join()).toMatch(/First.*Second/s);
  expect(third).toMatchObject({ status: 'error', text: expect.stringContaining('has lost this conversation') });
});

test('crew_tools takes a folder that the user has trusted in Gemini', async () => {
  const crew = await startCrew({ config: COLD, script: steps(calls('list_workers', {}), 'fine') });
  crew.write('~/.gemini/trustedFolders.json', { [crew.root]: 'TRUST_FOLDER', [crew.project]: 'DO_NOT_TRUST' });
  const refused = await ask(crew, { crew_tools: true });
  crew.write('~/.gemini/trustedFolders.json', { [crew.root]: 'TRUST_FOLDER' });
  crew.model.script = (request) =>
    request.agent === 'local' ? 'from below' : steps(calls('ask_local', { prompt: 'Hi.' }), reportsResult)(request);

  const trusted = await ask(crew, { crew_tools: true });

  expect(refused).toMatchObject({ isError: true, text: expect.stringContaining('trust the folder') });
  expect(trusted.text).toContain('from below');
});

test("only a profile that opts in gets the project's MCP servers, and never the user's", async () => {
  const server = { command: process.execPath, args: [CREWMESH, 'mcp'], trust: true };
  const files = { '.gemini/settings.json': { mcpServers: { ours: server } } };
  const config = { ...COLD, workers: { full: { agent: 'gemini', projectSettings: true } } };
  const crew = await startCrew({ files, config, script: steps(uses('mcp_ours_list_jobs', {}), reportsResult) });
  const settings = JSON.parse(crew.read('~/.gemini/settings.json'));
  crew.write('~/.gemini/settings.json', { ...settings, mcpServers: { crewmesh: server, mine: server } });

  const reply = await ask(crew, { worker: 'full' });

  const servers = crew.model.requests[0].tools.flatMap((name) => /^mcp_([a-z]+)/.exec(name)?.[1] ?? []);
  expect(new Set(servers)).toEqual(new Set(['ours']));
  expect(reply.text).toMatch(new RegExp(`RESULT .*${reply.id} running`, 's'));
});

test("a profile's endpoint never gets the user's own key", async () => {
  const crew = await startCrew();
  crew.configure({ ...COLD, workers: { lan: { agent: 'gemini', env: { GOOGLE_GEMINI_BASE_URL: crew.model.url } } } });

  expect((await ask(crew, { worker: 'lan' })).status).toBe('done');
  expect(JSON.stringify(crew.model.requests[0].headers)).not.toContain('scripted-gemini-key');
});

test('a Google login that would wait for a browser fails, and points to Antigravity', async () => {
  const crew = await startCrew({ config: COLD, env: { GEMINI_API_KEY: undefined } });
  crew.write('~/.gemini/settings.json', { security: { auth: { selectedType: 'oauth-personal' } } });

  expect((await ask(crew)).text).toMatch(/is not logged in.*examples\/antigravity\.json/s);
});

test('a version that lacks a flag is named', async () => {
  const crew = await startCrew({ config: COLD });
  rmSync(join(crew.bin, 'gemini'));
  const shim = `#!/bin/sh\n[ "$1" = --version ] && exec echo 9.0.0\nexec "${CLI_FOLDER}/gemini" --gone "$@"\n`;
  crew.write(join(crew.bin, 'gemini'), shim, 0o755);

  expect((await ask(crew)).text).toMatch(/lacks an option .*version 9\.0\.0: Unknown argument: gone/);
});

test('a home whose path would void the policy is refused', async () => {
  const crew = await startCrew({ homeName: 'Doe, J', config: COLD, script: steps(runs('touch made'), 'ran') });

  expect((await ask(crew)).text).toContain('which has a comma');
  expect(crew.model.requests).toEqual([]);
});

test('words that only announce a tool call are no answer', async () => {
  const announce = { text: 'Let me look first.', ...uses('list_directory', { dir_path: '.' }) };
  const crew = await startCrew({ config: COLD, script: steps(announce, '') });

  expect(await ask(crew)).toMatchObject({ status: 'error', text: expect.stringContaining('empty answer') });
});

const cutOff = (text, finishReason) => (request) => {
  const [chunk] = gemini.write(request, { text, calls: [], finishReason });
  const headers = { 'content-type': 'text/event-stream' };
  return { raw: (response) => response.writeHead(200, headers).end(`data: ${JSON.stringify(chunk)}\n\n`) };
};

/** A Google login on the scripted model. Gemini also asks a fixed address for the user's name, which a proxy refuses. */
async function googleLogin({ url }) {
  const proxy = createServer().on('connect', (_request, socket) =>
    socket.on('error', () => {}).end('HTTP/1.1 403 No\r\n\r\n'),
  );
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  return {
    GOOGLE_GENAI_USE_GCA: 'true',
    GOOGLE_CLOUD_ACCESS_TOKEN: 'scripted-token',
    CODE_ASSIST_ENDPOINT: url,
    HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}`,
    NO_PROXY: '127.0.0.1',
  };
}

test.each([
  ['gemini-api-key', true],
  ['gateway', true],
  ['oauth-personal', true],
  ['oauth-personal', false],
])(
  'on a %s login a cut-off answer is kept but not done, beside a whole one (logPrompts: %s)',
  async (selectedType, logPrompts) => {
    const script = byPrompt({
      'Go on.': 'The rest.',
      Long: steps(uses('list_directory', { dir_path: '.' }), cutOff('The first half', 'MAX_TOKENS')),
      Rude: cutOff('The first word', 'SAFETY'),
      Broken: steps(uses('list_directory', { dir_path: '.' }), cutOff('The first line', null)),
      Short: 'All of it.',
    });
    const world = await startWorld({ script });
    const settings = JSON.parse(world.read('~/.gemini/settings.json'));
    world.write('~/.gemini/settings.json', {
      ...settings,
      security: { auth: { selectedType } },
      ...(!logPrompts && { telemetry: { logPrompts } }),
    });
    const host = await world.connect({ env: selectedType === 'oauth-personal' ? await googleLogin(world.model) : {} });

    const [long, rude, short] = await Promise.all(['Long', 'Rude', 'Short'].map((prompt) => ask(host, { prompt })));

    expect(long.text).toMatch(/ error .*cut off \((MAX_TOKENS|length)\).*The first half$/s);
    expect(rude.text).toMatch(/ error .*cut off \((SAFETY|content_filter)\).*The first word$/s);
    expect(short.text).toMatch(/ done [^\n]*\n\nAll of it\.$/);
    expect((await host.call('message_job', { job_id: long.id, message: 'Go on.' })).status).toBe('done');
    if (logPrompts)
      expect((await ask(host, { prompt: 'Broken' })).text).toMatch(/ error .*broke off.*The first line$/s);
  },
);

test('readers share a process, in which none sees, stops or outlives another', async () => {
  const gate = makeGate();
  // As Gemini saves an old tool result once the history has grown long.
  function readsOwnOutput() {
    const { sessionId } = JSON.parse(crew.read(chatOf('job-curious')).split('\n')[0]);
    const file_path = crew.path(`~/.gemini/tmp/project/tool-outputs/session-${sessionId}/old.txt`);
    crew.write(file_path, 'own-output');
    return uses('read_file', { file_path });
  }
  const script = byPrompt({
    'job-killed': runs('exec sleep 601'),
    'job-failed': { status: 401 },
    'job-patient': steps(gate.before(runs('echo still-here')), reportsResult),
    'job-curious': steps(() => uses('read_file', { file_path: chatOf('job-patient') }), readsOwnOutput, reportsResult),
  });
  const crew = await startCrew({ script });
  const chatOf = (words) =>
    execFileSync('grep', ['-rl', words, crew.path('~/.gemini/tmp')], { encoding: 'utf8' }).trim();
  const running = (pattern) => crew.processes().filter(({ command }) => pattern.test(command));
  const [killed, patient] = await Promise.all(
    ['job-killed', 'job-patient'].map((prompt) => ask(crew, { prompt, background: true })),
  );
  await gate.reached;
  await expect.poll(() => running(/^sleep 601/)).toHaveLength(1);

  const [failed, curious] = await Promise.all(['job-failed', 'job-curious'].map((prompt) => ask(crew, { prompt })));
  expect(running(/^\S*node .* --acp/)).toHaveLength(1);
  await crew.call('kill_job', { job_id: killed.id });
  expect(running(/sleep 601/)).toEqual([]);
  gate.open();

  expect(failed.text).toContain('key or login rejected');
  expect(curious.text).toMatch(/ done .*refused.*RESULT .*own-output/s);
  expect((await crew.call('wait_job', { job_id: patient.id })).text).toMatch(/ done .*still-here/s);
  for (const { body } of crew.model.requests) expect(new Set(JSON.stringify(body).match(/job-[a-z]+/g)).size).toBe(1);
});

test("a lock on Gemini's list of projects is cleared once it is abandoned, and not before", async () => {
  const world = await startWorld({ git: false });
  const lock = world.path('~/.gemini/projects.json.lock');
  const env = { GEMINI_CLI_HOME: world.home };
  mkdirSync(lock);
  utimesSync(lock, new Date(), new Date(Date.now() + 60_000));
  await withoutAbandonedLock(env, Promise.resolve());
  expect(world.exists(lock)).toBe(true);

  utimesSync(lock, new Date(), new Date());
  await withoutAbandonedLock(
    env,
    expect
      .poll(() => world.exists(lock))
      .toBe(false)
      .then(() => {}),
  );
});

test("it is offered no tool that it may not use, and the user's denials and another agent's instructions apply", async () => {
  const script = steps(
    runs('echo forbidden'),
    uses('run_shell_command', { command: 'sleep 602', is_background: true }),
    ({ results }) => results.join('\n'),
  );
  const crew = await startCrew({
    script,
    config: COLD,
    files: { 'CLAUDE.md': '@docs/rules.md', 'docs/rules.md': 'Rule for Claude.' },
  });
  const denial = 'toolName = "run_shell_command"\ncommandPrefix = "echo"\ndecision = "deny"\npriority = 1\n';
  crew.write('~/.gemini/policies/mine.toml', `[[rule]]\n${denial}`);

  const { text } = await ask(crew);

  const [{ tools, prompt }] = crew.model.requests;
  expect(tools.toSorted()).toEqual([
    'glob',
    'google_web_search',
    'grep_search',
    'list_directory',
    'read_file',
    'run_shell_command',
  ]);
  expect(JSON.stringify(crew.model.requests[0].body)).not.toContain('available_skills');
  expect(prompt).toMatch(/read-only for you.*Rule for Claude\..*\nGo\.$/s);
  expect(text.match(/denied by policy/g)).toHaveLength(2);
});
