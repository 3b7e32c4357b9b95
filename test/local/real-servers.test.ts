import { expect, test } from 'vitest';
import { startCrew } from '../rig/index.ts';
import { needsModelServers, startLlamaCpp, startOllama } from '../rig/model-servers.ts';
import { toolCallText } from '../rig/replay-model.ts';
import { NO_ENDPOINT } from './helpers.ts';

const REPLIES = {
  afterUser: toolCallText('write_file', { path: 'greeting.txt', content: 'hello\n' }),
  afterTool: 'The greeting is written.',
};

test.for([
  ['llama.cpp', startLlamaCpp, '16384 tokens of context, 2 slots'],
  ['Ollama', startOllama, '32768 tokens of context'],
])(
  'on real %s: init, doctor, a verified task, and a prompt that does not fit',
  async ([name, start, facts], context) => {
    needsModelServers(context);
    const crew = await startCrew({ env: NO_ENDPOINT });
    const env = { CREWMESH_PORTS: String(await start(crew, REPLIES)) };

    const init = await crew.cli(['init', '--check'], { env });
    expect(init).toMatchObject({ code: 0, stdout: expect.stringContaining(`${facts}. It made a tool call.`) });
    expect(await crew.cli(['doctor'])).toMatchObject({ code: 0, stdout: expect.stringContaining(`${name} at`) });

    const task = { prompt: 'Write the greeting.', owns: ['greeting.txt'], verify: 'grep -x hello greeting.txt' };
    const reply = await crew.call('ask_local', task);
    expect(reply.text).toMatch(/ done .* in, .*verify: passed.*The greeting is written\.$/s);
    expect(crew.read('greeting.txt')).toBe('hello\n');

    const tooLong = await crew.call('ask_local', { prompt: 'word '.repeat(8000) });
    expect(tooLong.text).toContain('cannot take a prompt this large');
  },
);
