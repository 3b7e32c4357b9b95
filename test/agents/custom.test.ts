import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { addOpenCode, REPO, reportsResult, startCrew, startWorld, steps } from '../rig/index.ts';

const example = (name) => readFileSync(join(REPO, 'examples', `${name}.json`), 'utf8');
const uses = (name, input) => ({ calls: [{ name, input }] });

describe('OpenCode, from the example', () => {
  async function startOpenCode(script, config) {
    const world = await addOpenCode(await startWorld({ script }), config);
    return Object.assign(world, { call: (await world.connect()).call });
  }
  const script = steps(
    uses('write', { filePath: 'a.txt', content: 'a\n' }),
    uses('bash', { command: 'touch ran ~/stray', description: 'Run.' }),
    ({ texts }) => `Heard: ${texts.map((text) => text.split('\n').at(-1)).join(' ')}`,
  );

  test('writes only when asked to, runs no command, and takes a follow-up', async () => {
    const crew = await startOpenCode(script);

    const reader = await crew.call('ask_opencode', { prompt: 'Go.', model: 'scripted/two' });
    const wroteAsReader = crew.exists('a.txt');
    const followUp = await crew.call('message_job', { job_id: reader.id, message: 'On.' });
    const writer = await crew.call('ask_opencode', { prompt: 'Go.', writable: true });

    expect(reader.text).toMatch(/ done · opencode scripted\/two .*refused.*write a\.txt.*Heard: Go\.$/s);
    expect(followUp.text).toMatch(/\n\nHeard: Go\. On\.$/);
    expect(crew.model.requests.some(({ prompt }) => /^The project is read-only for you/.test(prompt))).toBe(true);
    expect(writer.text).toContain('changed: a.txt');
    expect([wroteAsReader, crew.exists('ran')]).toEqual([false, false]);
  });

  test('is held read-only by the sandbox alone when it asks nothing', async () => {
    const crew = await startOpenCode(script, example('opencode').replaceAll('\\"ask', '\\"allow'));
    crew.model.script = (request) => (request.results.length < 2 ? script(request) : reportsResult(request));

    const reply = await crew.call('ask_opencode', { prompt: 'Go.' });

    expect(reply.text).toMatch(/RESULT .*Read-only file system/);
    expect(['a.txt', 'ran', '~/stray'].filter(crew.exists)).toEqual([]);
  });
});

describe('a plain command', () => {
  const agent = (script, more) => ({
    agents: { plain: { protocol: 'command', command: ['sh', '-c', script], ...more } },
  });

  test('gets the prompt and its own key alone, and writes only when asked to', async () => {
    const config = agent('cat; echo " $OWN_KEY[$GEMINI_API_KEY]"; touch made ~/stray ~/.plain/state; true', {
      env: { OWN_KEY: '$PLAIN_KEY' },
      stateFolders: ['~/.plain'],
    });
    const crew = await startCrew({ config, env: { PLAIN_KEY: 'own' } });
    const prompt = '--help $(touch x) "한글"';

    const reader = await crew.call('ask_plain', { prompt });
    const wroteAsReader = crew.exists('made');
    await crew.call('ask_plain', { prompt, writable: true });

    expect(reader.text.split('\n').at(-1)).toBe(`${prompt} own[]`);
    expect([wroteAsReader, ...['made', '~/stray', '~/.plain/state'].map(crew.exists)]).toEqual([
      false,
      true,
      false,
      true,
    ]);
  });

  test('has its colours and carriage returns taken out of the answer', async () => {
    const crew = await startCrew({ config: agent(String.raw`printf '\033[31mred\033[0m\r\nplain\r\n'`) });

    expect((await crew.call('ask_plain', { prompt: 'Go.' })).text).toMatch(/\n\nred\nplain$/);
  });

  test('is given the conversation so far with a follow-up', async () => {
    const crew = await startCrew({ config: agent('grep -o "word[0-9]" | tr "\\n" +') });
    const { id } = await crew.call('ask_plain', { prompt: 'word1' });

    const reply = await crew.call('message_job', { job_id: id, message: 'word2' });

    expect(reply.text).toMatch(/\nword1\+word1\+word2\+$/);
  });

  test.each([
    ['exits with an error', agent('echo half; echo broke >&2; exit 4'), /exit 4.*broke/],
    ['is not installed', agent('', { command: ['no-such-agent'] }), /is not installed/],
    ['says too much', agent('yes'), /CREWMESH_MAX_STDOUT/],
    ['is no ACP agent after all', agent('echo hello', { protocol: 'acp' }), /ended \(exit 0\)/],
  ])('fails when it %s', async (_what, config, cause) => {
    const crew = await startCrew({ config, env: { CREWMESH_MAX_STDOUT: '100000' } });

    const reply = await crew.call('ask_plain', { prompt: 'Go.' });

    expect(reply).toMatchObject({ isError: true, text: expect.stringMatching(cause) });
    await expect.poll(crew.agentProcesses).toEqual([]);
  });

  test('is not started where no sandbox works', async () => {
    const crew = await startCrew({ config: agent('touch made; echo ran') });
    crew.write(join(crew.bin, 'bwrap'), '#!/bin/sh\nexit 1\n', 0o755);
    const { call } = await crew.connect();

    expect((await call('ask_plain', { prompt: 'Go.' })).text).toContain('Only a sandbox can hold plain');
    expect(crew.exists('made')).toBe(false);
  });

  test('the Antigravity example hands the prompt over as one argument', async () => {
    const crew = await startCrew({ config: example('antigravity') });
    crew.write(join(crew.bin, 'agy'), '#!/bin/sh\nshift 3; printf "%s|" "$@"\n', 0o755);

    expect((await crew.call('ask_antigravity', { prompt: 'a "b" $(c)' })).text).toMatch(/\n-p\|a "b" \$\(c\)\|$/);
  });
});
