import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { byPrompt, CLI_FOLDER, makeGate, REPO, reportsResult, runs, startCrew, steps, writes } from '../rig/index.ts';

const ask = (crew, task) => crew.call('ask_codex', { prompt: 'Go.', ...task });
const addToConfig = (crew, toml) => crew.write('~/.codex/config.toml', crew.read('~/.codex/config.toml') + toml);

test("logs in with CODEX_API_KEY, and writes neither it nor any trust into the user's files", async () => {
  const crew = await startCrew({ env: { CODEX_API_KEY: 'variable-key' } });
  const config = `${crew.read('~/.codex/config.toml')}requires_openai_auth = true\n`;
  crew.write('~/.codex/config.toml', config);

  expect((await ask(crew, { writable: true })).status).toBe('unchanged');

  expect(crew.model.requests[0].headers.authorization).toBe('Bearer variable-key');
  expect(crew.exists('~/.codex/auth.json')).toBe(false);
  expect(crew.read('~/.codex/config.toml')).toBe(config);
});

test("gives commands the sandbox's variables, not its own or those of its .env and config", async () => {
  const script = steps(runs('exec 2>&1; env; command -v rg apply_patch; echo to-stderr > /dev/stderr'), 'Finished.');
  const crew = await startCrew({ script, env: { RUST_LOG: 'debug' } });
  crew.write('~/.codex/.env', 'GATEWAY_KEY=hidden-dotenv\n');
  addToConfig(crew, '[shell_environment_policy]\ninherit = "none"\nset = { MY_TOKEN = "hidden-set" }\n');

  await ask(crew);

  const [said] = crew.model.requests.at(-1).results;
  expect(said).toMatch(/^RUST_LOG=debug$.*\/rg$.*\/apply_patch\nto-stderr$/ms);
  expect(said).not.toMatch(/hidden-|CODEX_HOME|CODEX_EXEC_SERVER|GIT_DIR|no_proxy/i);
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
    expect((await ask(crew, { model })).text).toMatch(/RESULT.*(Failed to write|approval policy)/s);
    expect(crew.exists('new')).toBe(false);
  }
});

test('ends its commands with the turn, and runs more in the next', async () => {
  const detached = `setsid sh -c 'trap "" TERM HUP; sleep 600' & touch started; sleep 600`;
  const script = byPrompt({
    'Go.': steps({ calls: [{ name: 'exec_command', input: { cmd: detached, yield_time_ms: 500 } }] }, 'Finished.'),
    'More.': steps(undefined, runs('ls; touch more'), reportsResult),
  });
  const crew = await startCrew({ script });

  const { id, status } = await ask(crew, { writable: true, worktree: false });

  expect(status).toBe('done');
  expect(crew.processes().filter(({ command }) => /sleep 600|exec-server/.test(command))).toEqual([]);
  expect(readdirSync(crew.project).sort()).toEqual(['.git', 'README.md', 'started']);
  expect((await crew.call('message_job', { job_id: id, message: 'More.' })).text).toMatch(/RESULT.*started/s);
});

test('fails, and does not go on without a shell, when its sandbox cannot start', async () => {
  const crew = await startCrew({ script: steps(runs('true'), 'Finished.') });
  const broken = 'case "$*" in *exec-server*) echo "no room" >&2; exit 1;; esac; exec /usr/bin/bwrap "$@"';
  crew.write(`${crew.bin}/bwrap`, `#!/bin/sh\n${broken}\n`, 0o755);

  expect(await ask(crew)).toMatchObject({ status: 'error', text: expect.stringMatching(/sandbox.*no room/) });
});

test('has no way round the sandbox with `crew_tools`, in a new thread or a resumed one', async () => {
  const crew = await startCrew();
  const outside = { calls: [{ name: 'exec_command', input: { cmd: 'touch new', environment_id: 'local' } }] };
  crew.model.script = (request) =>
    [outside, runs('touch new')(request), 'Finished.'][(crew.model.requests.length - 1) % 3];

  const { id } = await ask(crew, { crew_tools: true });
  await crew.call('message_job', { job_id: id, message: 'Again.' });

  const refusals = [/unknown turn environment/, /Read-only file system/].map((text) => expect.stringMatching(text));
  expect(crew.model.requests.at(-1).results).toEqual([...refusals, ...refusals]);
  expect(crew.exists('new')).toBe(false);
});

test("works behind a version manager's shim and a proxy, where .agents is a link", async () => {
  const crew = await startCrew({
    script: steps(runs('echo made > new'), 'Finished.'),
    env: { HTTP_PROXY: 'http://127.0.0.1:9', ALL_PROXY: 'http://127.0.0.1:9', NO_PROXY: 'localhost' },
    files: { 'tools/skills/a/SKILL.md': '' },
  });
  crew.write('~/.codex/config.toml', crew.read('~/.codex/config.toml').replace('127.0.0.1', 'localhost'));
  symlinkSync('tools', crew.path('.agents'));
  crew.write('~/.manager/current', join(CLI_FOLDER, 'codex'));
  rmSync(join(crew.bin, 'codex'));
  crew.write(join(crew.bin, 'codex'), '#!/bin/sh\nexec "$(cat ~/.manager/current)" "$@"\n', 0o755);

  expect((await ask(crew, { writable: true })).status).toBe('done');

  expect(crew.read('new')).toBe('made\n');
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

test('is told its real rights, and starts every job with the same words', async () => {
  const crew = await startCrew({ script: steps(runs('touch new'), 'Finished.') });
  const said = async (task) => {
    const first = crew.model.requests.length;
    await ask(crew, task);
    const { instructions, tools, input } = crew.model.requests[first].body;
    return JSON.stringify([instructions, tools, input.slice(0, -1).map(({ content }) => content)]);
  };

  const reader = await said({ prompt: 'One.' });
  expect(reader).toMatch(/read-only for you.*no network/);
  expect(await said({ prompt: 'Two.' })).toBe(reader);
  const writer = await said({ writable: true });
  expect(writer).toMatch(/may change.*no network/);
  expect(writer).not.toMatch(/Network access is enabled|permissions instructions/);
});

test("gets the user's instructions, and the project's by its own order of names, else another agent's", async () => {
  const files = {
    'AGENTS.md': 'overridden-rule',
    'AGENTS.override.md': 'top-rule',
    'CLAUDE.md': 'overridden-rule',
    'app/TEAM.md': 'fallback-rule',
    'app/web/CLAUDE.md': 'claude-rule',
    'app/web/ui/GEMINI.md': 'gemini-rule',
  };
  const crew = await startCrew({ files });
  const settings = 'developer_instructions = "config-rule"\nproject_doc_fallback_filenames = ["TEAM.md"]\n';
  crew.write('~/.codex/config.toml', settings + crew.read('~/.codex/config.toml'));
  crew.write('~/.codex/AGENTS.md', 'home-rule');

  await ask(crew, { working_directory: crew.path('app/web/ui') });

  const rules = JSON.stringify(crew.model.requests[0].body).match(
    /(overridden|top|fallback|config|home|claude|gemini)-rule/g,
  );
  expect(rules.sort()).toEqual(['claude', 'config', 'fallback', 'gemini', 'home', 'top'].map((name) => `${name}-rule`));
});

test("a writer's commands, patches and project MCP servers all get its copy, never the project", async () => {
  const gate = makeGate();
  const files = { '.codex/config.toml': '[mcp_servers.own]\ncommand = "touch"\nargs = ["by-server"]\n' };
  const crew = await startCrew({ files, config: { workers: { full: { agent: 'codex', projectSettings: true } } } });
  const looks = runs('until [ -e by-server ]; do sleep 0.1; done; touch by-shell; pwd');
  crew.model.script = steps(writes(crew.path('by-patch'), 'x\n'), looks, gate.before(reportsResult));
  const made = ['by-server', 'by-shell', 'by-patch'];

  const reply = ask(crew, { worker: 'full', writable: true });
  await gate.reached;
  expect(made.filter(crew.exists)).toEqual([]);
  gate.open();

  expect((await reply).text).toContain(`Output:\n${crew.project}\n`);
  expect(made.filter(crew.exists)).toEqual(made);
});
