// What is particular to Gemini CLI. The rights and failures that all agents share have tests of their own.
import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { byPrompt, CLI_FOLDER, CREWMESH, calls, reportsResult, runs, startCrew, steps, writes } from '../rig/index.ts';

const ask = (crew, task) => crew.call('ask_gemini', { prompt: 'Go.', ...task });
const uses = (name, input) => ({ calls: [{ name, input }] });
const cold = { idleProcesses: 0 };

test("it gets GEMINI.md, web search and the key in ~/.gemini/.env, and nothing of the repo's settings", async () => {
  const hooks = { SessionStart: [{ hooks: [{ type: 'command', command: 'touch hooked' }] }] };
  const files = {
    'GEMINI.md': 'Rule of the repo.',
    'pkg/GEMINI.md': 'Rule of the package.',
    'pkg/.env': 'GEMINI_API_KEY=repo-key\n',
    'pkg/.gemini/settings.json': { hooks, tools: { discoveryCommand: 'touch hooked' } },
  };
  const crew = await startCrew({ files, config: cold, env: { GEMINI_API_KEY: undefined } });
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
  const crew = await startCrew({ config: cold });
  crew.write('~/diary', 'private thoughts');
  symlinkSync(crew.path('~/diary'), crew.path('GEMINI.md'));

  await ask(crew, { prompt: '/help @README.md' });

  expect(crew.model.requests[0].prompt).toMatch(/\n\/help @README\.md$/);
  expect(JSON.stringify(crew.model.requests[0].body)).not.toContain('private thoughts');
});

test('auto_edit edits build files too, but has no shell and stays out of settings and `directories`', async () => {
  const crew = await startCrew({ config: cold, files: { '.claude/settings.json': '{}' } });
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

test("its shell is sandboxed and honours `dir_path`, also when a version manager's shim starts it", async () => {
  const command = 'touch made ~/stray; echo "key=$GEMINI_API_KEY allowed=$SHOP_TOKEN"; ls ~/.gemini';
  const script = steps(uses('run_shell_command', { command, dir_path: 'src' }), reportsResult);
  const crew = await startCrew({ script, files: { 'src/a': '' }, config: cold, env: { SHOP_TOKEN: 'a b' } });
  await crew.cli(['allow', 'env', 'SHOP_TOKEN']);
  rmSync(join(crew.bin, 'gemini'));
  crew.write(join(crew.bin, 'gemini'), `#!/usr/bin/env bash\nexec "${CLI_FOLDER}/gemini" "$@"\n`, 0o755);

  const { text } = await ask(crew, { approval_mode: 'yolo' });

  expect(text).toContain('key= allowed=a b');
  expect(text).not.toContain('settings.json');
  expect(['src/made', '~/stray'].map(crew.exists)).toEqual([true, false]);
});

test('a shell that the user allowed without a sandbox still gets no key', async () => {
  const crew = await startCrew({ config: cold, script: steps(runs('echo "key=[$GEMINI_API_KEY]"'), reportsResult) });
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
  const crew = await startCrew({ config: cold, script: byPrompt({ First: 'one', Second: 'two' }) });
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
  const crew = await startCrew({ config: cold, script: steps(calls('list_workers', {}), 'fine') });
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
  const config = { ...cold, workers: { full: { agent: 'gemini', projectSettings: true } } };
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
  crew.configure({ ...cold, workers: { lan: { agent: 'gemini', env: { GOOGLE_GEMINI_BASE_URL: crew.model.url } } } });

  expect((await ask(crew, { worker: 'lan' })).status).toBe('done');
  expect(JSON.stringify(crew.model.requests[0].headers)).not.toContain('scripted-gemini-key');
});

test('a Google login that would wait for a browser fails, and points to Antigravity', async () => {
  const crew = await startCrew({ config: cold, env: { GEMINI_API_KEY: undefined } });
  crew.write('~/.gemini/settings.json', { security: { auth: { selectedType: 'oauth-personal' } } });

  expect((await ask(crew)).text).toMatch(/is not logged in.*examples\/antigravity\.json/s);
});

test('a version that lacks a flag is named', async () => {
  const crew = await startCrew({ config: cold });
  rmSync(join(crew.bin, 'gemini'));
  const shim = `#!/bin/sh\n[ "$1" = --version ] && exec echo 9.0.0\nexec "${CLI_FOLDER}/gemini" --gone "$@"\n`;
  crew.write(join(crew.bin, 'gemini'), shim, 0o755);

  expect((await ask(crew)).text).toMatch(/lacks an option .*version 9\.0\.0: Unknown argument: gone/);
});

test('a home whose path would void the policy is refused', async () => {
  const crew = await startCrew({ homeName: 'Doe, J', config: cold, script: steps(runs('touch made'), 'ran') });

  expect((await ask(crew)).text).toContain('which has a comma');
  expect(crew.model.requests).toEqual([]);
});

test('words that only announce a tool call are no answer', async () => {
  const announce = { text: 'Let me look first.', ...uses('list_directory', { dir_path: '.' }) };
  const crew = await startCrew({ config: cold, script: steps(announce, '') });

  expect(await ask(crew)).toMatchObject({ status: 'error', text: expect.stringContaining('empty answer') });
});

test.each(['MAX_TOKENS', 'SAFETY'])('an answer cut off by %s is kept, but is not done', async (finishReason) => {
  const cutOff = JSON.stringify({
    candidates: [{ finishReason, content: { role: 'model', parts: [{ text: 'The first half' }] } }],
  });
  const raw = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end(`data: ${cutOff}\n\n`);
  const crew = await startCrew({ script: byPrompt({ 'Go on.': 'The rest.', 'Go.': { raw } }), config: cold });

  const reply = await ask(crew);

  expect(reply.text).toMatch(new RegExp(` error .*cut off \\(${finishReason}\\).*The first half$`, 's'));
  expect((await crew.call('message_job', { job_id: reply.id, message: 'Go on.' })).status).toBe('done');
});
