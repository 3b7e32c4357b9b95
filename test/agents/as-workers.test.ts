// What Claude Code, Gemini CLI and Pi have in common as workers. Each runs on its own default model.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { addPi, CLI_FOLDER, needsPi, reportsResult, runs, startCrew, startWorld, steps, writes } from '../rig/index.ts';

const uses = (name, input) => ({ calls: [{ name, input }] });

const FILE_TOOLS = {
  claude: {
    read: (file_path) => uses('Read', { file_path }),
    searches: (pattern) => [
      uses('Grep', { pattern, output_mode: 'content' }),
      uses('Grep', { pattern, glob: '*', output_mode: 'content' }),
    ],
  },
  gemini: {
    read: (file_path) => uses('read_file', { file_path }),
    // Neither git nor grep takes the second pattern, after which Gemini would search by itself.
    searches: (pattern) => [uses('grep_search', { pattern }), uses('grep_search', { pattern: `${pattern}|[[:x:]]` })],
  },
};

describe.each(Object.entries(FILE_TOOLS))('%s', (agent, { read, searches }) => {
  test.each([
    ['in a sandbox', true],
    ['where no sandbox works', false],
  ])('%s, its file tools find no secret that appeared after it started', async (_where, sandboxed) => {
    const world = await startWorld({ files: { '.gitignore': 'keys.json\n.env\n', 'a.js': 'STRIPE in-the-code\n' } });
    if (!sandboxed) world.write(join(world.bin, 'bwrap'), '#!/bin/sh\nexit 1\n', 0o755);
    const { call } = await world.connect();
    const { id } = await call(`ask_${agent}`, { prompt: 'Go.' });
    const secrets = ['.env', 'prod.env', 'keys.json', 'src/id_rsa'];
    for (const name of secrets) world.write(name, `STRIPE hidden-${name}\n`);
    world.model.script = steps(...searches('STRIPE'), ...[...secrets, 'a.js'].map(read), 'Looked.');

    const reply = await call('message_job', { job_id: id, message: 'Look.' });

    const { results } = world.model.requests.at(-1);
    expect(reply.text).toMatch(/ done .*refused/s);
    expect(results.join('\n')).not.toContain('hidden-');
    expect(results.at(-1)).toContain('in-the-code');
    expect(results[0].includes('in-the-code')).toBe(sandboxed || agent === 'claude');
  });

  test('with no sandbox to end it, what a command leaves running still ends with it', async () => {
    const script = steps(
      runs('(sleep 603; echo late) >/dev/null 2>&1 & echo started; exit 3'),
      ({ results }) => results[0],
    );
    const world = await startWorld({ script });
    world.write(join(world.bin, 'bwrap'), '#!/bin/sh\nexit 1\n', 0o755);
    await world.cli(['allow', 'shell']);

    const { text } = await (await world.connect()).call(`ask_${agent}`, { prompt: 'Go.' });

    expect(text).toMatch(/started\s+Exit Code: 3|Exit code 3\s+started$/);
    expect(world.processes().filter(({ command }) => command.includes('sleep 603'))).toEqual([]);
  });
});

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';

test.for(['claude', 'gemini', 'pi'])(
  '%s sees an image, and lives through faults once it is at work',
  async (agent, context) => {
    if (agent === 'pi') needsPi(context);
    const faults = {
      claude: [
        { status: 429, headers: { 'retry-after': '6' } },
        { status: 529 },
        { raw: (response) => response.destroy() },
      ],
      gemini: [{ status: 503 }, { status: 429, message: 'Please retry in 1s' }],
      pi: [{ status: 503 }, { status: 429 }],
    }[agent];
    const read = agent === 'pi' ? uses('read', { path: 'README.md' }) : FILE_TOOLS[agent].read('README.md');
    const world = await startWorld({
      script: steps(read, () => faults.shift() ?? 'Finished.'),
      files: { 'README.md': '', 'GEMINI.md': 'Rule of the repo.' },
    });
    if (agent === 'pi') addPi(world);
    world.write('shot.png', Buffer.from(PIXEL, 'base64'));
    const { call } = await world.connect();

    const { id } = await call(`ask_${agent}`, { prompt: 'Go.', files: ['shot.png'], background: true });

    await expect
      .poll(async () => (await call('check_job', { job_id: id })).text, { timeout: 60_000, interval: 300 })
      .toContain('waiting out');
    expect((await call('wait_job', { job_id: id })).text).toMatch(/ done .*200 in, 40 out.*Finished\.$/s);
    const first = JSON.stringify(world.model.requests[0].body);
    for (const part of [PIXEL, 'Rule of the repo.', 'read-only for you']) expect(first).toContain(part);
  },
);

test.for(['claude', 'gemini', 'pi'])(
  "%s writes to its copy at the project's own path, and nothing reaches the project before it lands",
  async (agent, context) => {
    if (agent === 'pi') needsPi(context);
    const world = await startWorld({ files: { '.gitignore': 'node_modules\n' } });
    world.write('node_modules/dep/index.js', 'of-the-dependency\n');
    world.write('prod.env', 'hidden-key\n');
    if (agent === 'pi') await addPi(world).cli(['allow', 'shell']);
    // Pi gives its commands sockets, on which /dev/stderr does not open, with or without crewmesh.
    const toStderr = agent === 'pi' ? '' : '> /dev/stderr';
    let early;
    world.model.script = steps(
      writes(world.path('by-tool'), 'of-the-tool\n'),
      runs(
        `pwd; cat by-tool prod.env; cat node_modules/dep/index.js ${toStderr}; touch by-shell node_modules/dep/patched`,
      ),
      (request) => {
        early = ['by-tool', 'by-shell'].filter(world.exists);
        return reportsResult(request);
      },
    );

    const { text } = await (await world.connect()).call(`ask_${agent}`, { prompt: 'Go.', writable: true });

    expect(text).toMatch(new RegExp(` done .*${world.project}\nof-the-tool.*of-the-dependency`, 's'));
    expect(text).not.toContain('hidden-key');
    expect(early).toEqual([]);
    expect(['by-tool', 'by-shell', 'node_modules/dep/patched'].filter(world.exists)).toEqual(['by-tool', 'by-shell']);
  },
);

test.each(['claude', 'gemini'])(
  '%s is resumed in its conversation after it gave up on a passing fault',
  async (agent) => {
    const faults = [{ status: 503 }];
    const script = steps(FILE_TOOLS[agent].read('README.md'), (request) => faults.shift() ?? reportsResult(request));
    const world = await startWorld({ script, env: { CLAUDE_CODE_MAX_RETRIES: '0' } });
    const settings = JSON.parse(world.read('~/.gemini/settings.json'));
    world.write('~/.gemini/settings.json', { ...settings, general: { ...settings.general, maxAttempts: 1 } });

    const { text } = await (await world.connect()).call(`ask_${agent}`, { prompt: 'Go.' });

    expect(text).toMatch(/ done .* 1 step.*RESULT .*# A project/s);
    expect(world.model.requests.at(-1).prompt).not.toMatch(/Go\.$/);
  },
);

test('a version below the minimum is named as too old, by a job and by the check', async () => {
  const crew = await startCrew({ config: { idleProcesses: 0 } });
  rmSync(join(crew.bin, 'claude'));
  const shim = `#!/bin/sh\n[ "$1" = --version ] && exec echo 2.1.42\nexec "${CLI_FOLDER}/claude" --gone "$@"\n`;
  crew.write(join(crew.bin, 'claude'), shim, 0o755);

  for (const reply of [await crew.call('ask_claude', { prompt: 'Go.' }), await crew.call('list_workers')]) {
    expect(reply.text).toMatch(/Claude Code 2\.1\.42 is too old: crewmesh needs \d.* or later.*npm install/);
  }
});

test('instructions in another encoding are refused with the cause', async () => {
  const crew = await startCrew({ files: { 'AGENTS.md': Buffer.from('Caf\xe9 rules', 'latin1') } });

  expect((await crew.call('ask_claude', { prompt: 'Go.' })).text).toMatch(/AGENTS\.md is not UTF-8/);
});
