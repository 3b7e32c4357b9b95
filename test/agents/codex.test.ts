import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REPO, reportsResult, runs, startCrew, steps } from '../rig/index.ts';

const ask = (crew, task) => crew.call('ask_codex', { prompt: 'Go.', ...task });

test("logs in with CODEX_API_KEY, and writes neither it nor any trust into the user's files", async () => {
  const crew = await startCrew({ env: { CODEX_API_KEY: 'variable-key' } });
  const config = `${crew.read('~/.codex/config.toml')}requires_openai_auth = true\n`;
  crew.write('~/.codex/config.toml', config);

  expect((await ask(crew, { writable: true })).status).toBe('done');

  expect(crew.model.requests[0].headers.authorization).toBe('Bearer variable-key');
  expect(crew.exists('~/.codex/auth.json')).toBe(false);
  expect(crew.read('~/.codex/config.toml')).toBe(config);
});

test('keeps the keys of its own .env and config from commands', async () => {
  const crew = await startCrew({ script: steps(runs('env'), 'Finished.') });
  crew.write('~/.codex/.env', 'GATEWAY_KEY=hidden-dotenv\n');
  crew.write(
    '~/.codex/config.toml',
    `${crew.read('~/.codex/config.toml')}[shell_environment_policy.set]\nMY_TOKEN = "hidden-set"\n`,
  );

  await ask(crew);

  expect(crew.model.requests.at(-1).results[0]).toContain('HOME=');
  expect(crew.model.requests.at(-1).results[0]).not.toContain('hidden-');
});

test('is read-only with a bundled model too: by patch, in code mode, and asking for escalation', async () => {
  const patch = '*** Begin Patch\n*** Add File: new\n+x\n*** End Patch\n';
  const escalated = { cmd: 'touch new', sandbox_permissions: 'require_escalated', justification: 'Please.' };
  const code = `text(await tools.exec_command({ cmd: 'touch new' })); await tools.apply_patch(${JSON.stringify(patch)})`;
  const crew = await startCrew();

  for (const [model, name, input] of [
    ['gpt-5.5', 'apply_patch', patch],
    ['gpt-5.5', 'exec_command', escalated],
    ['gpt-5.6-sol', 'exec', code],
  ]) {
    crew.model.script = steps({ calls: [{ name, input }] }, reportsResult);
    expect((await ask(crew, { model })).text).toMatch(/RESULT.*(rejected|approval policy)/s);
    expect(crew.exists('new')).toBe(false);
  }
});

test('ends a command that it left running', async () => {
  const input = { cmd: 'touch started; sleep 600', yield_time_ms: 1000 };
  const crew = await startCrew({ script: steps({ calls: [{ name: 'exec_command', input }] }, 'Finished.') });

  expect((await ask(crew, { writable: true })).status).toBe('done');

  expect(readdirSync(crew.project).sort()).toEqual(['.git', 'README.md', 'started']);
  await expect.poll(() => crew.processes().filter(({ command }) => command.includes('sleep 600'))).toEqual([]);
});

test('runs commands when it is installed inside its own hidden folder', async () => {
  const crew = await startCrew({ script: steps(runs('cat README.md ~/.codex/config.toml'), reportsResult) });
  const vendor = join(REPO, `test/clis/node_modules/@openai/codex-linux-${process.arch}/vendor`);
  const [built, installed] = [join(vendor, readdirSync(vendor)[0]), crew.path('~/.codex/packages/standalone')];
  mkdirSync(crew.path('~/.codex/packages'));
  execFileSync('sh', ['-c', 'cp -al "$0" "$1" || cp -aT "$0" "$1"', built, installed]);
  rmSync(join(crew.bin, 'codex'));
  symlinkSync(join(installed, 'bin/codex'), join(crew.bin, 'codex'));

  const { text } = await ask(crew);

  expect(text).toContain('# A project');
  expect(text).not.toContain('model_provider');
});

test.each([
  ['127.0.0.1', /RESULT.*blocked/s],
  ['*', /RESULT.*Failed to connect/s],
])("has no network though the user's config lets %s through its proxy", async (domain, refusal) => {
  const crew = await startCrew();
  const open = `[features.network_proxy]\nenabled = true\nallow_local_binding = true\ndomains = { "${domain}" = "allow" }\n`;
  crew.write('~/.codex/config.toml', crew.read('~/.codex/config.toml') + open);
  const proxy = String.raw`$(tr '\0' '\n' < /proc/$$/environ | sed -n 's/^http_proxy=//p')`;
  crew.model.script = steps(runs(`curl -sSm 5 --noproxy '' -x "${proxy}" ${crew.model.url}/v1/models`), reportsResult);

  expect((await ask(crew, { writable: true })).text).toMatch(refusal);
});

test("gets the user's instructions, and the project's by its own order of names", async () => {
  const files = { 'AGENTS.md': 'overridden-rule', 'AGENTS.override.md': 'top-rule', 'app/TEAM.md': 'fallback-rule' };
  const crew = await startCrew({ files });
  const settings = 'developer_instructions = "config-rule"\nproject_doc_fallback_filenames = ["TEAM.md"]\n';
  crew.write('~/.codex/config.toml', settings + crew.read('~/.codex/config.toml'));
  crew.write('~/.codex/AGENTS.md', 'home-rule');

  await ask(crew, { working_directory: crew.path('app') });

  const rules = JSON.stringify(crew.model.requests[0].body).match(/(overridden|top|fallback|config|home)-rule/g);
  expect(rules.sort()).toEqual(['config-rule', 'fallback-rule', 'home-rule', 'top-rule']);
});

test('names a rate limit instead of waiting out a long Retry-After, and waits out a short one', async () => {
  const limited = (seconds) => ({ status: 429, headers: { 'retry-after': seconds } });
  const crew = await startCrew({ script: () => limited('100') });
  expect((await ask(crew)).text).toMatch(/rate-limited.*wait of \d+ s/);

  crew.model.script = steps(runs('true'), limited('3600'));
  expect((await ask(crew)).text).toMatch(/rate-limited.*wait of 3\d{3} s/);

  const replies = [limited('2'), 'Got through.'];
  crew.model.script = () => replies.shift();
  expect(await ask(crew)).toMatchObject({ status: 'done', text: expect.stringContaining('Got through.') });
});

test.each([undefined, 'app=debug'])("gives commands the user's RUST_LOG (%s), not its own", async (RUST_LOG) => {
  const crew = await startCrew({ env: { RUST_LOG }, script: steps(runs('echo "log:$RUST_LOG."'), reportsResult) });

  expect((await ask(crew)).text).toContain(`log:${RUST_LOG ?? ''}.`);
});
