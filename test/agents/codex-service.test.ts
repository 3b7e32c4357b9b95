import { rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { byPrompt, reportsResult, runs, startCrew, steps } from '../rig/index.ts';

const ask = (crew, task) => crew.call('ask_codex', { prompt: 'Go.', ...task });
const call = (name, input) => ({ calls: [{ name, input }] });
const limited = (seconds) => ({ status: 429, headers: { 'retry-after': seconds } });

/** With no model in its config, Codex takes its real default, which has other tools than the scripted one. */
async function startOnDefaultModel(more = '') {
  const crew = await startCrew();
  crew.write('~/.codex/config.toml', crew.read('~/.codex/config.toml').replace('model = "scripted"\n', '') + more);
  return crew;
}

test("its default model's messages and questions reach the lead, and it has no sub-agents", async () => {
  const crew = await startOnDefaultModel('[features]\nmulti_agent_v2 = true\n[agents]\nenabled = true\n');
  const asks = call('request_user_input_async', { questions: [{ title: 'Which port?', options: ['80', '443'] }] });
  const tells = call('send_message_to_user_async', { message: 'The schema is broken.' });
  const works = call('exec', "await tools.exec_command({ cmd: 'true' })");
  const question = { id: 'port', header: 'Port', question: 'Which port?', options: [] };
  question.options = ['80', '443'].map((label) => ({ label, description: label }));
  const waits = call(
    'exec',
    `text(await tools.message_user__request_user_input(${JSON.stringify({ questions: [question] })}))`,
  );
  crew.model.script = byPrompt({
    GOES_ON: steps(tells, asks, works, 'I took 80.'),
    STOPS: steps(asks, 'I need to know.'),
    WAITS: steps(waits, 'I need to know.'),
  });

  const wentOn = await ask(crew, { prompt: 'GOES_ON' });
  expect(wentOn).toMatchObject({
    status: 'done',
    text: expect.stringMatching(/schema is broken.*Which port.*took 80/s),
  });
  expect(crew.model.requests[0].model).toMatch(/^gpt-/);
  expect(JSON.stringify(crew.model.requests[0].body)).not.toMatch(/spawn_agent|"sleep"/);
  for (const prompt of ['STOPS', 'WAITS'])
    expect((await ask(crew, { prompt })).text, crew.model.requests.at(-1).results.join()).toContain(
      'BLOCKED: Which port? - 80 - 443',
    );
});

test('sees an image in `files`', async () => {
  const crew = await startOnDefaultModel();
  const pixel = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
  crew.write('shot.png', Buffer.from(pixel, 'base64'));

  expect((await ask(crew, { files: ['shot.png'] })).status).toBe('done');

  expect(crew.model.requests[0].body.input.at(-1).content).toContainEqual(
    expect.objectContaining({ type: 'input_image', image_url: expect.stringMatching(/^data:image\/png;base64,iVBOR/) }),
  );
});

test('takes the efforts that Codex lists for the model', async () => {
  const crew = await startOnDefaultModel();

  expect((await ask(crew, { reasoning_effort: 'minimal' })).text).toMatch(/"minimal".*Use one of: low, .*max/);
  expect(crew.model.requests).toEqual([]);
  await ask(crew, { reasoning_effort: 'max' });
  expect(crew.model.requests[0].body.reasoning.effort).toBe('max');
});

test('fails fast on a first request or a lasting cause, and waits out a fault in work under way', async () => {
  const once =
    (...replies) =>
    () =>
      replies.shift() ?? 'Got through.';
  const resetsAt = Math.floor(Date.now() / 1000) + 2 * 86_400;
  const spent = JSON.stringify({ error: { type: 'usage_limit_reached', resets_at: resetsAt } });
  const dropped = { raw: (response) => response.destroy() };
  const cases = {
    FIRST_LONG: [limited('100'), /^job_\w+ error.*rate-limited.*wait of \d+ s/s],
    FIRST_SHORT: [once(limited('2')), /Got through/],
    LATER_HOUR: [steps(runs('true'), limited('3600')), /^job_\w+ error.*wait of 3\d{3} s/s],
    LATER_SPENT: [steps(runs('true'), { raw: (response) => response.writeHead(429).end(spent) }), /usage limit/],
    LATER_LIMIT: [steps(runs('true'), once(limited('6'))), /Got through/],
    LATER_503: [steps(runs('true'), once(...Array(11).fill({ status: 503 }))), /Got through/],
    LATER_DROPPED: [steps(runs('true'), once(...Array(11).fill(dropped))), /Got through/],
  };
  const scripts = Object.entries(cases).map(([prompt, [script]]) => [prompt, script]);
  const crew = await startCrew({ script: byPrompt(Object.fromEntries(scripts)) });

  await Promise.all(
    Object.entries(cases).map(async ([prompt, [, outcome]]) =>
      expect.soft((await ask(crew, { prompt })).text, prompt).toMatch(outcome),
    ),
  );
});

test('a reply that was cut off fails with its text, and a long wait that a 5xx asks for is not sat out', async () => {
  const item = { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'The first half' }] };
  const events = [
    { type: 'response.output_item.done', item },
    { type: 'response.incomplete', response: { incomplete_details: { reason: 'max_output_tokens' } } },
  ];
  const cutOff = {
    raw: (response) => response.end(events.map((each) => `data: ${JSON.stringify(each)}\n\n`).join('')),
  };
  const script = byPrompt({ CUT: steps(runs('true'), cutOff), DOWN: { ...limited('100'), status: 503 } });
  const crew = await startCrew({ script });

  expect((await ask(crew, { prompt: 'CUT' })).text).toMatch(/ error .*cut off \(max_output_tokens\).*first half$/s);
  expect((await ask(crew, { prompt: 'DOWN' })).text).toMatch(/ error .*overloaded.*wait of \d+ s/s);
});

test('is resumed in its conversation after it gave up on a passing fault', async () => {
  const faults = [{ status: 503 }];
  const crew = await startCrew({
    script: steps(runs('echo ran'), (request) => faults.shift() ?? reportsResult(request)),
  });
  const config = `${crew.read('~/.codex/config.toml')}request_max_retries = 0\nstream_max_retries = 0\n`;
  crew.write('~/.codex/config.toml', config);

  expect((await ask(crew)).text).toMatch(/ done .* 1 step.*RESULT .*ran/s);
  expect(crew.model.requests.at(-1).prompt).toContain('Go on with the task');
});

test('`doctor` names a version that is too old', async () => {
  const crew = await startCrew();
  for (const name of ['claude', 'codex', 'gemini']) rmSync(join(crew.bin, name));
  const old = '[ "$1" = --version ] && echo codex-cli 0.98.0 && exit\necho "Unknown feature flag: hooks" >&2; exit 1';
  crew.write(join(crew.bin, 'codex'), `#!/bin/sh\n${old}\n`, 0o755);

  expect((await crew.cli(['doctor'])).stdout.replace(/\s+/g, ' ')).toMatch(
    /Codex 0\.98\.0 is too old: crewmesh needs 0\.1/,
  );
});

test('`list_workers` gives its login, its models and the headroom that its last reply named', async () => {
  const crew = await startCrew({ env: { CODEX_API_KEY: 'variable-key' } });
  for (const name of ['claude', 'gemini']) rmSync(join(crew.bin, name));
  crew.write('~/.codex/config.toml', `${crew.read('~/.codex/config.toml')}requires_openai_auth = true\n`);
  const resetsAt = Math.floor(Date.now() / 1000) + 7200;
  const headers = { 'x-codex-primary-used-percent': 10, 'x-codex-secondary-used-percent': 83 };
  crew.model.script = () => ({ text: 'pong', headers: { ...headers, 'x-codex-secondary-reset-at': resetsAt } });
  await ask(crew);

  const { text } = await crew.call('list_workers');

  expect(text).toMatch(/codex.*CODEX_API_KEY/);
  expect(text).toMatch(/codex.*17%/);
  expect(text).toMatch(/codex.*gpt-/);
});

test("`list_workers` asks for a ChatGPT plan's headroom", async () => {
  const window = { used_percent: 60, limit_window_seconds: 18_000, reset_after_seconds: 60, reset_at: 2e9 };
  const usage = { plan_type: 'pro', rate_limit: { allowed: true, limit_reached: false, primary_window: window } };
  const account = {
    id: 'a',
    workspace_backend_origin: 'https://127.0.0.1:9',
    account_routing_override: 'NO_CONSTRAINT',
  };
  let replies = {};
  const backend = createServer(({ url }, response) => {
    const reply = replies[basename(url)];
    response.writeHead(reply ? 200 : 404).end(JSON.stringify(reply));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void backend.close());
  const crew = await startCrew();
  for (const name of ['claude', 'gemini']) rmSync(join(crew.bin, name));
  const url = `http://127.0.0.1:${backend.address().port}`;
  const settings = `chatgpt_base_url = "${url}"\n${crew.read('~/.codex/config.toml')}requires_openai_auth = true\n`;
  crew.write('~/.codex/config.toml', settings);
  const claims = { exp: 4e9, 'https://api.openai.com/auth': { chatgpt_plan_type: 'pro', chatgpt_account_id: 'a' } };
  const token = `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.made-up`;
  const tokens = { id_token: token, access_token: token, refresh_token: 'made-up', account_id: 'a' };
  crew.write('~/.codex/auth.json', { auth_mode: 'chatgpt', tokens, last_refresh: new Date().toISOString() });

  expect((await ask(crew)).text).toContain('could not reach');
  replies = { usage, check: { accounts: [account] } };
  expect((await crew.call('list_workers')).text).toMatch(/codex.*ChatGPT pro plan · 40% of its quota left until/);
});
