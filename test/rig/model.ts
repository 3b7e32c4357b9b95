// A loopback server that plays the model behind every agent, so that the real CLIs run with no account.
//
// A script gets each request: { agent, model, prompt, texts, tools, results, body, headers, path }
//   prompt: the last user text      texts: every user text      tools: names offered      results: tool results so far
// and returns, or resolves to, a reply:
//   'text'   { text, calls: [{ name, input }], headers }   { status, message, headers }   { raw: (response) => … }   hang
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { anthropic } from './wire/anthropic.ts';
import { chat } from './wire/chat.ts';
import { gemini } from './wire/gemini.ts';
import { responses } from './wire/responses.ts';

const WIRES = [anthropic, responses, gemini, chat];

export const hang = { raw: () => {} };

function serverSentEvent(event) {
  if (typeof event === 'string') return `data: ${event}\n\n`;
  // Gemini CLI splits its stream on these two characters.
  const data = JSON.stringify(event).replace(/[\u2028\u2029]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);
  return `${event.type ? `event: ${event.type}\n` : ''}data: ${data}\n\n`;
}

export async function startModel(script = () => 'pong') {
  let replies = 0;
  const model = { script, requests: [] };

  async function answer(incoming, response) {
    const path = incoming.url.split('?')[0];
    const send = (status, value, headers) =>
      response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(value));
    if (/count_?tokens/i.test(path)) return send(200, { input_tokens: 10, totalTokens: 10 });
    if (path === '/v1/models') return send(200, { data: [{ id: 'scripted' }] });
    const wire = incoming.method === 'POST' && WIRES.find(({ route }) => route.test(path));
    if (!wire) return send(404, { error: { message: `nothing at ${path}` } });

    const body = await json(incoming).catch(() => undefined);
    if (!body) return response.destroy();
    const request = { agent: wire.agent, path, body, headers: incoming.headers, ...wire.read(body, path) };
    request.prompt = request.texts.at(-1) ?? '';
    const aside = wire.aside?.(request);
    if (!aside) model.requests.push(request);
    const scripted = aside || (await model.script(request));
    const reply = typeof scripted === 'string' ? { text: scripted } : scripted;

    if (reply.raw) return reply.raw(response);
    if (reply.status) return send(reply.status, wire.error(reply.status, reply.message ?? 'scripted'), reply.headers);
    const written = wire.write(request, { text: reply.text, calls: reply.calls ?? [], id: ++replies });
    if (!Array.isArray(written)) return send(200, written);
    response
      .writeHead(200, { 'content-type': 'text/event-stream', ...reply.headers })
      .end(written.map(serverSentEvent).join(''));
  }

  const server = createServer(answer).listen(0, '127.0.0.1');
  await once(server, 'listening');
  model.url = `http://127.0.0.1:${server.address().port}`;
  model.close = () => {
    server.closeAllConnections();
    server.close();
  };
  return model;
}
