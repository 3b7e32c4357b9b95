import { customAlphabet } from 'nanoid';
import type { LocalWorker } from '../../config/schema.ts';
import { NO_SHELL_NOTE, shellIsAvailable } from '../../sandbox/shell.ts';
import { CrewError } from '../../system/errors.ts';
import { clipMiddle } from '../../system/text.ts';
import type { ConversationSetup, Emit, Usage } from '../agent.ts';
import { holdsCallMarkup } from '../call-markup.ts';
import { backendsOf, providerOfBackend } from './backends.ts';
import { ContextOverflow, complete } from './client/chat.ts';
import { CALL_FORM } from './client/dialect.ts';
import { type Endpoint, endpointOf } from './client/endpoint.ts';
import { inspectModel, type ModelFacts, probe, type ServerFacts } from './client/probe.ts';
import { withRetries } from './client/retries.ts';
import type { Message, Reply, ToolCall } from './client/wire.ts';
import { ContextWindow } from './context.ts';
import type { History } from './history.ts';
import { requireLocalWorker } from './profile.ts';
import { systemPrompt } from './system-prompt.ts';
import { callsInText } from './text-calls.ts';
import { skipThoughts, withoutThoughts } from './thinking.ts';
import { INVALID_CALL } from './tools/tool.ts';
import { parseArguments, Toolbox } from './tools/toolbox.ts';

const MAX_BAD_REPLIES = 3;

const SAY = {
  empty: 'Your reply was empty, or its tool call was malformed. Call a tool, or give your answer.',
  unreadCall: `Your tool call could not be read, so nothing was run. Call the tool again, or write the call as
${CALL_FORM}
If you have finished, answer in plain words, without tags or with them in backticks.`,
  cutCall: 'Your reply hit the length limit, so nothing was run. Think less, and write a large file in smaller parts.',
  cutAnswer: 'Your reply hit the length limit. Go on from exactly where it stopped.',
  brokenCall:
    'The arguments were not a valid JSON object, so nothing was run. Call it again, with only the arguments that it needs.',
};

/** Mistral's chat template takes only ids of nine letters and digits. */
const newCallId = customAlphabet('abcdefghijklmnopqrstuvwxyz0123456789', 9);

/** Some families leave a namespace or a special token in the name, which servers refuse to take back. */
const plainName = (written: string): string =>
  /^\W*(?:functions\.|default_api[.:])?([\w-]{1,64})/.exec(written)?.[1] ?? 'unnamed';

interface Turn {
  setup: ConversationSetup;
  history: History;
  emit: Emit;
  signal: AbortSignal;
  /** Called in the same tick as the decision to end, so that no message is accepted after it. */
  onAnswer(): void;
}

interface Loop extends Turn {
  worker: LocalWorker;
  endpoint: Endpoint;
  server: ServerFacts;
  model: ModelFacts;
  system: Message;
  toolbox: Toolbox;
  window: ContextWindow;
}

function patiently<Result>(turn: Turn, worker: LocalWorker, request: () => Promise<Result>): Promise<Result> {
  const { setup, history, signal, emit } = turn;
  const mayMove = async (): Promise<boolean> =>
    (await backendsOf(worker, setup.config)).every(({ name }) => name !== setup.backend);
  const isPool = [worker.provider].flat().length > 1;
  return withRetries({ isUnderWay: history.hasReply(), signal, emit, mayMove: isPool ? mayMove : undefined }, request);
}

async function prepare(turn: Turn): Promise<Loop> {
  const { setup, history, emit } = turn;
  const worker = requireLocalWorker(setup.config, setup.profile);
  const endpoint = endpointOf(providerOfBackend(worker, setup.config, setup.backend));
  const wantsShell = worker.allowShell && setup.rights.shell;
  const inspect = async (): Promise<Pick<Loop, 'server' | 'model'>> => {
    const server = await probe(endpoint);
    return { server, model: await inspectModel(endpoint, server, setup.model ?? worker.model) };
  };
  const [{ server, model }, shell] = await Promise.all([
    patiently(turn, worker, inspect),
    wantsShell && shellIsAvailable(setup.rights),
  ]);
  emit({ type: 'model', name: model.name });
  if (wantsShell && !shell) emit({ type: 'note', text: NO_SHELL_NOTE });

  const contextTokens = worker.contextTokens ?? model.contextTokens;
  const view = { folder: setup.folder, copy: setup.copy, rights: setup.rights };
  const system: Message = {
    role: 'system',
    content: systemPrompt({ view, worker, hasShell: shell, contextTokens }, emit),
  };
  const toolbox = new Toolbox(view, shell, worker, setup.crew);
  const preamble = system.content.length + JSON.stringify(toolbox.offers()).length;
  const window = new ContextWindow(history, preamble, contextTokens);
  return {
    ...turn,
    worker,
    endpoint,
    server,
    model,
    system,
    toolbox,
    window,
  };
}

function withCost(usage: Usage, { pricing }: LocalWorker): Usage {
  const { inputTokens, outputTokens, costUsd } = usage;
  if (costUsd !== undefined || !pricing || inputTokens === undefined || outputTokens === undefined) return usage;
  return { ...usage, costUsd: (inputTokens * pricing.input + outputTokens * pricing.output) / 1e6 };
}

async function askModel(loop: Loop): Promise<Reply> {
  const { endpoint, server, model, worker, history, window, signal, emit } = loop;
  window.trimIfFull();
  for (;;) {
    try {
      const reply = await patiently(loop, worker, () =>
        complete({
          endpoint,
          server,
          model,
          signal,
          listen: () => skipThoughts((text) => emit({ type: 'text', text })),
          request: {
            model: model.name,
            worker,
            messages: [loop.system, ...history.messages],
            tools: loop.toolbox.offers(),
            maxTokens: window.replyTokens(worker.maxTokens),
            contextTokens: window.tokens,
          },
        }),
      );
      window.calibrate(reply.usage.inputTokens);
      emit({ type: 'usage', usage: withCost(reply.usage, worker) });
      return reply;
    } catch (error) {
      if (!(error instanceof ContextOverflow && window.makeRoom(error.contextTokens))) throw error;
    }
  }
}

async function runCalls(loop: Loop, { text, calls, cutOff, extra }: Reply): Promise<void> {
  const { history, toolbox, window, signal, emit } = loop;
  const parsed = calls.map(({ id, name, arguments: written, extra }, at) => {
    const isHalf = cutOff && at === calls.length - 1 && !written.trim();
    return {
      id: id ?? newCallId(),
      name: plainName(name),
      extra,
      written,
      input: isHalf ? undefined : parseArguments(written),
    };
  });
  // Broken arguments in the history would make the server refuse every later request.
  const tool_calls = parsed.map(({ id, name, extra, input = {} }): ToolCall => {
    return { id, type: 'function', function: { name, arguments: JSON.stringify(input) }, extra };
  });
  history.add({ role: 'assistant', content: text, tool_calls, extra });

  const outputLimit = Math.floor(window.outputLimit() / Math.min(3, Math.ceil(calls.length / 2)));
  const context = { signal, emit, outputLimit };
  for (const { id, name, written, input } of parsed) {
    signal.throwIfAborted();
    if (!input) emit({ type: 'step', title: `${INVALID_CALL}: ${name}` });
    const content = input
      ? await toolbox.call(name, input, context)
      : `Error: ${cutOff ? SAY.cutCall : `${SAY.brokenCall} You wrote: ${clipMiddle(written, 300)}`}`;
    history.add({ role: 'tool', tool_call_id: id, content });
  }
}

type Flaw = 'empty' | 'unreadCall' | 'cutCall' | 'cutAnswer';

/** Why a reply without a call is no answer either, if it is not. */
function flawOf({ text, cutOff, lostCall }: Reply, tools: string[]): Flaw | undefined {
  const meantCall = lostCall || holdsCallMarkup(text, tools);
  if (cutOff) return meantCall || !text.trim() ? 'cutCall' : 'cutAnswer';
  if (meantCall) return 'unreadCall';
  return text.trim() ? undefined : 'empty';
}

function gaveUp(flaw: Flaw): CrewError {
  const times = `${MAX_BAD_REPLIES} times in a row`;
  if (flaw === 'cutCall' || flaw === 'cutAnswer') {
    return new CrewError(
      'too_large',
      `The local model's reply hit the length limit ${times}.`,
      "Ask for less, raise the worker's `maxTokens`, or turn its thinking off.",
    );
  }
  return new CrewError(
    'empty_answer',
    `The local model ${flaw === 'empty' ? 'gave an empty reply' : 'wrote a tool call that could not be read'} ${times}.`,
    'Reword the task or use another model; `setup` with `check` tests whether this one can call tools.',
  );
}

/** Asks the model and runs its calls until it answers without one. */
export async function runTurn(turn: Turn): Promise<string> {
  const loop = await prepare(turn);
  const { history, worker, toolbox } = loop;
  /** An answer already given is not lost to a message that came just after it. */
  const given: string[] = [];
  let answer = '';
  let badReplies = 0;
  for (let step = 0; step < worker.maxSteps; step++) {
    history.admitQueued();
    const raw = await askModel(loop);
    const spoken = withoutThoughts(raw.text);
    const reply = { ...raw, ...(raw.calls.length > 0 ? { text: spoken } : callsInText(spoken, toolbox.names())) };
    const { text, calls, extra } = reply;
    const flaw = calls.length > 0 ? undefined : flawOf(reply, toolbox.names());

    if (calls.length > 0) {
      await runCalls(loop, reply);
    } else if (flaw) {
      if (flaw === 'unreadCall') loop.emit({ type: 'step', title: INVALID_CALL });
      // Half a call would only fill the context.
      history.add({ role: 'assistant', content: (flaw !== 'cutCall' && text.trim() && text) || '(empty)', extra });
      if (++badReplies === MAX_BAD_REPLIES) throw gaveUp(flaw);
      history.add({ role: 'user', content: SAY[flaw] });
      if (flaw === 'cutAnswer') answer += text;
      continue;
    } else {
      history.add({ role: 'assistant', content: text, extra });
      given.push(answer + text);
      if (!history.hasQueued()) {
        turn.onAnswer();
        return given.join('\n\n');
      }
      loop.emit({ type: 'text', text: '\n' });
    }
    answer = '';
    badReplies = 0;
  }
  throw new CrewError(
    'max_steps',
    `The local worker used its ${worker.maxSteps} steps without finishing.`,
    "Send it a message to go on, split the task, or raise the worker's `maxSteps`.",
  );
}
