import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { startCrew, steps } from '../rig/index.ts';

/** Takes away the endpoint that a world has by default. */
export const NO_ENDPOINT = { CREWMESH_BASE_URL: undefined, CREWMESH_MODEL: undefined };

/** A crew whose default worker, with these settings, runs on the scripted model. */
export async function startWorker({ worker, provider, env, ...options } = {}) {
  const crew = await startCrew({ ...options, env: { ...NO_ENDPOINT, ...env } });
  crew.configure({
    providers: { gpu: { baseUrl: crew.model.url, ...provider } },
    workers: { coder: { provider: 'gpu', ...worker } },
  });
  return Object.assign(crew, { ask: (task) => crew.call('ask_local', { prompt: 'Do the task.', ...task }) });
}

export const call = (name, input) => ({ calls: [{ name, input }] });

/** Has the model make each call in turn. Gives the reply, and the results that the model saw. */
export async function play(crew, moves, task) {
  crew.model.script = steps(...moves, 'Finished.');
  const reply = await crew.ask(task);
  return { reply, results: crew.model.requests.at(-1).results };
}

/** Plays one reply for each request, then stays on the last. */
export function inTurn(...replies) {
  let asked = 0;
  return () => replies[Math.min(asked++, replies.length - 1)];
}

export const chunk = (delta, finish_reason = null) => ({ choices: [{ index: 0, delta, finish_reason }] });

/** A reply made of exactly these server-sent events. */
export const events = (...list) => ({
  raw: (response) =>
    response
      .writeHead(200, { 'content-type': 'text/event-stream' })
      .end(list.map((event) => `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`).join('')),
});

export const httpError = (status, body, headers) => ({
  raw: (response) => response.writeHead(status, headers).end(JSON.stringify(body)),
});

/** A server that answers from `routes`: a path's JSON, or a function of the request that gives it or its lines. */
export async function serve(routes) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const request = { url: incoming.url, headers: incoming.headers, body: JSON.parse((await text(incoming)) || '{}') };
    requests.push(request);
    const route = routes[incoming.url];
    const answer = typeof route === 'function' ? await route(request) : route;
    if (answer?.raw) answer.raw(response);
    else if (answer)
      response.end(
        [answer]
          .flat()
          .map((line) => `${JSON.stringify(line)}\n`)
          .join(''),
      );
    else response.writeHead(404).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const { port } = server.address();
  return { server, port, url: `http://127.0.0.1:${port}`, requests };
}

/** The routes by which Ollama is known, for one model. */
export const ollamaRoutes = (id) => ({
  '/api/version': { version: '0.24.0' },
  '/v1/models': { data: [{ id: 'nomic-embed-text:latest' }, { id }] },
  '/api/show': {
    capabilities: ['completion', 'tools'],
    model_info: { 'general.architecture': 'qwen3', 'qwen3.context_length': 262_144 },
  },
});
