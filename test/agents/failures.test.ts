import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { AGENTS, byPrompt, hang, killProcess, startCrew, startWorld, VENDORS } from '../rig/index.ts';

const FAULTS = {
  'a bad key': [{ status: 401 }, /key or login rejected/],
  'a bad model': [{ status: 404, message: 'model not found' }, /does not know that model/],
  'no quota': [{ status: 429, message: 'quota exceeded' }, /out of quota/],
  'a dropped connection': [{ raw: (response) => response.destroy() }, /could not reach/],
  'a stream that stops early': [
    { raw: (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end() },
    /stream|stopped before|empty/i,
  ],
  'an empty answer': ['', /empty|no answer/i],
};

/** Puts a script in the place of the CLI. `$REAL` is the real one. */
function replaceCli(world, agent, script) {
  const path = join(world.bin, agent);
  rmSync(path);
  world.write(
    path,
    `#!/bin/sh\nREAL=${join(import.meta.dirname, '../clis/node_modules/.bin', agent)}\n${script}\n`,
    0o755,
  );
}

describe.each(AGENTS)('%s', (agent) => {
  test('names each fault of the model server', async () => {
    const faults = Object.entries(FAULTS);
    const crew = await startCrew({
      script: byPrompt(Object.fromEntries(faults.map(([name, [reply]]) => [name, reply]))),
      env: { CREWMESH_MAX_CONCURRENCY: '8' },
    });

    // At once, since each waits out its retries.
    const replies = await Promise.all(faults.map(([prompt]) => crew.call(`ask_${agent}`, { prompt })));

    for (const [index, [name, [, cause]]] of faults.entries()) {
      expect
        .soft(replies[index], name)
        .toMatchObject({ status: 'error', isError: true, text: expect.stringMatching(cause) });
    }
  });

  test('is done after a retry, and with an answer that reads like a failure', async () => {
    const answer = 'Error: 401 Unauthorized. Not logged in. Rate limit exceeded.';
    const crew = await startCrew();
    crew.model.script = () => (crew.model.requests.length === 1 ? { status: 503 } : answer);

    const reply = await crew.call(`ask_${agent}`, { prompt: 'Go.' });

    expect(reply).toMatchObject({ status: 'done', text: expect.stringContaining(answer) });
  });
});

describe.each(VENDORS)('the %s CLI', (agent) => {
  const ask = (crew) => crew.call(`ask_${agent}`, { prompt: 'Go.' });

  test('is asked again after a tool call in text, which is never its answer', async () => {
    const markup = 'Let me look.\n<minimax:tool_call><invoke name="ls"></invoke></minimax:tool_call>';
    const answer = 'It writes <tool_call> before each call.';
    const crew = await startCrew({ script: byPrompt({ 'Go.': markup, 'came as text': answer }) });

    const { id, text } = await ask(crew);
    expect(text).toMatch(/ done [^\n]*\n\nIt writes <tool_call> before each call\.$/);
    crew.model.script = () => markup;
    expect((await crew.call('message_job', { job_id: id, message: 'On.' })).text).toMatch(/ error .*calls as text/s);
    expect(crew.model.requests).toHaveLength(5);
  });

  test('is not logged in', async () => {
    const crew = await startCrew({ env: { ANTHROPIC_API_KEY: undefined, GEMINI_API_KEY: undefined } });
    crew.write('~/.codex/config.toml', '');

    expect(await ask(crew)).toMatchObject({ isError: true, text: expect.stringContaining('is not logged in') });
    expect(crew.model.requests).toEqual([]);
  });

  test('is not installed', async ({ skip }) => {
    const world = await startWorld();
    rmSync(join(world.bin, agent));
    const elsewhere = await world.run('sh', ['-c', `command -v ${agent}`]);
    skip(elsewhere.code === 0, `${agent} is installed for the whole machine`);

    const reply = await ask(await world.connect());

    expect(reply).toMatchObject({ isError: true, text: expect.stringMatching(/is not installed.*npm install/s) });
    expect(reply.text).toContain(world.bin);
  });

  test('exits 0 without an answer', async () => {
    const crew = await startCrew();
    replaceCli(crew, agent, 'exit 0');

    expect(await ask(crew)).toMatchObject({ status: 'error', text: expect.stringContaining('exit 0') });
  });

  test('lacks a flag: its version is named, and nothing looser is tried', async () => {
    const crew = await startCrew({ config: { idleProcesses: 0 } });
    replaceCli(
      crew,
      agent,
      '[ "$1" = --version ] && echo 9.8.7 && exit\necho run >> "$HOME/runs"\nexec "$REAL" "$@" --gone-flag',
    );

    expect(await ask(crew)).toMatchObject({
      status: 'error',
      text: expect.stringMatching(/lacks an option.*9\.8\.7/s),
    });
    expect(crew.read('~/runs')).toBe('run\n');
    expect(crew.model.requests).toEqual([]);
  });

  test('prints a banner, escape codes, an unknown event and a warning, and its long answer is whole', async () => {
    const answer = Array.from({ length: 20_000 }, (_, line) => `한글🙂${line}`).join('\u2028');
    const crew = await startCrew({ script: () => answer });
    const noise = String.raw`printf 'Update available!\n{"type":"novel","method":"novel"}\n\033[0m'; echo 'warning: error' >&2`;
    replaceCli(crew, agent, `${noise}\nexec "$REAL" "$@"`);

    const reply = await crew.call(`ask_${agent}`, { prompt: 'Go.', output_file: 'answer.md' });

    expect(reply.status, reply.text).toBe('done');
    expect(crew.read('answer.md') === answer).toBe(true);
  });
});

test('a CLI that is killed in its private copy is reported with the signal', async () => {
  const crew = await startCrew({ script: () => hang, config: { idleProcesses: 0 } });
  const asking = crew.call('ask_claude', { prompt: 'Go.', writable: true });
  await expect.poll(() => crew.model.requests).not.toHaveLength(0);
  killProcess(crew.processes().find(({ command }) => /^\S*\/claude\S* /.test(command)).pid);
  expect((await asking).text).toContain('ended (SIGKILL) before its turn was over');
});
