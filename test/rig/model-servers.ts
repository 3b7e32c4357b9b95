// Real llama.cpp and real Ollama, on the replay model. They run in a world, and end when it closes.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { cannotRun } from './needs.ts';
import { writeReplayModel } from './replay-model.ts';

const FOLDER = join(homedir(), '.cache/crewmesh-test');
const [LLAMA_SERVER, OLLAMA] = [join(FOLDER, 'llama-cpp/bin/llama-server'), join(FOLDER, 'ollama/bin/ollama')];

export const hasModelServers = () => existsSync(LLAMA_SERVER) && existsSync(OLLAMA);

/** Call first, with the test's context. */
export function needsModelServers(context) {
  if (hasModelServers()) return;
  cannotRun(context, `Real llama.cpp and Ollama are not in ${FOLDER}: .ci/run installs them.`);
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function untilReady(url, { child, done }) {
  while (
    !(await fetch(url).then(
      ({ ok }) => ok,
      () => false,
    ))
  ) {
    if (child.exitCode !== null || child.signalCode) throw new Error(`The server ended: ${(await done).stderr}`);
    await sleep(50);
  }
}

/** Gives its port. */
export async function startLlamaCpp(world, replies, flags = ['--ctx-size', '32768', '--parallel', '2']) {
  const port = await freePort();
  const { model } = writeReplayModel(world.root, replies);
  const server = world.start(LLAMA_SERVER, ['--model', model, '--port', String(port), '--threads', '1', ...flags]);
  await untilReady(`http://127.0.0.1:${port}/health`, server);
  return port;
}

/** Gives its port. Its one model is called `replay`. */
export async function startOllama(world, replies) {
  const port = await freePort();
  const env = { OLLAMA_HOST: `127.0.0.1:${port}`, OLLAMA_NO_CLOUD: '1' };
  const { modelfile } = writeReplayModel(world.root, replies);
  await untilReady(`http://127.0.0.1:${port}/api/version`, world.start(OLLAMA, ['serve'], { env }));
  const { code, stderr } = await world.run(OLLAMA, ['create', 'replay', '--file', modelfile], { env });
  if (code !== 0) throw new Error(`ollama create failed: ${stderr}`);
  return port;
}
