import type { LocalWorker, Provider } from '../../../config/schema.ts';
import { CrewError } from '../../../system/errors.ts';
import { oneLine } from '../../../system/text.ts';
import { type Chat, complete } from '../client/chat.ts';
import { withRetries } from '../client/retries.ts';
import { callsInText } from '../text-calls.ts';
import { withoutThoughts } from '../thinking.ts';
import { writeFile } from '../tools/file-tools.ts';
import { parseArguments } from '../tools/toolbox.ts';
import { describeModel, examine } from './check.ts';

/** Long enough for a large model to load. */
const TRIAL_TIMEOUT_MS = 120_000;

/** Has the model make one tool call, which is not run. Gives a line that says so, or throws what went wrong. */
export async function tryToolCall(provider: Provider, worker: LocalWorker): Promise<string> {
  const { server, model } = await examine(provider, worker);
  const described = describeModel(server, model);
  const signal = AbortSignal.timeout(TRIAL_TIMEOUT_MS);
  const chat: Chat = {
    endpoint: server.endpoint,
    server,
    model,
    signal,
    listen: () => () => {},
    request: {
      model: model.name,
      worker,
      messages: [
        { role: 'system', content: 'You are a coding worker.' },
        { role: 'user', content: 'Call write_file to write "hello" to hello.txt.' },
      ],
      tools: [writeFile.offer],
      maxTokens: Math.min(worker.maxTokens, 2048),
      contextTokens: model.contextTokens,
    },
  };
  const reply = await withRetries({ isUnderWay: false, signal, emit: () => {} }, () => complete(chat)).catch(
    (error) => {
      if (!signal.aborted) throw error;
      throw new CrewError('no_connection', `${described}: no reply within 2 minutes.`, 'Check again once it is idle.');
    },
  );

  const { name } = writeFile.offer.function;
  const text = withoutThoughts(reply.text);
  const [call] = reply.calls.length > 0 ? reply.calls : callsInText(text, [name]).calls;
  if (call?.name === name && parseArguments(call.arguments)?.path) return `${described}. It made a tool call.`;
  throw new CrewError(
    'bad_model',
    `${described}: it made no valid tool call, and said "${oneLine(text)}".`,
    'Use a model trained for tools. Start llama.cpp with --jinja, or vLLM with --enable-auto-tool-choice and --tool-call-parser.',
  );
}
