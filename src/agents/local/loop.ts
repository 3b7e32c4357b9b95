import { join, relative } from 'node:path';
import { customAlphabet } from 'nanoid';
import type { LocalWorker } from '../../config/schema.ts';
import { secretsToMask } from '../../sandbox/secret-files.ts';
import { NO_SHELL_NOTE, shellIsAvailable } from '../../sandbox/shell.ts';
import { CrewError } from '../../system/errors.ts';
import { isInside } from '../../system/files.ts';
import type { ConversationSetup, Emit, Usage } from '../agent.ts';
import { providerOfBackend } from './backends.ts';
import { ContextOverflow, complete } from './client/chat.ts';
import { type Endpoint, endpointOf } from './client/endpoint.ts';
import { inspectModel, probe, type ServerFacts } from './client/probe.ts';
import type { Message, RawCall, Reply, ToolCall } from './client/wire.ts';
import { ContextWindow } from './context.ts';
import type { History } from './history.ts';
import { requireLocalWorker } from './profile.ts';
import { systemPrompt } from './system-prompt.ts';
import { callsInText } from './text-calls.ts';
import { skipThoughts, withoutThoughts } from './thinking.ts';
import type { ToolContext } from './tools/tool.ts';
import { parseArguments, Toolbox } from './tools/toolbox.ts';

/** A dead server is named, or its fallback used, at once. Work that is under way is worth a longer wait. */
const PATIENCE_MS = { atFirst: 10_000, underWay: 120_000 };
const MAX_BAD_REPLIES = 3;

const SAY = {
  empty: 'Your reply was empty, or its tool call was malformed. Call a tool, or give your answer.',
  cutCall: 'Your reply hit the length limit, so nothing was run. Think less, and write a large file in smaller parts.',
  cutAnswer: 'Your reply hit the length limit. Go on from exactly where it stopped.',
  brokenCall: 'The arguments were not a valid JSON object, so nothing was run. Call it again.',
};

/** Mistral's chat template takes only ids of nine letters and digits. */
const newCallId = customAlphabet('abcdefghijklmnopqrstuvwxyz0123456789', 9);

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
  kind: ServerFacts['kind'];
  model: string;
  system: Message;
  toolbox: Toolbox;
  window: ContextWindow;
  reach: Reach;
}

type Reach = Pick<ToolContext, 'folder' | 'rights' | 'masked'>;

function reachOf({ folder, project, rights }: ConversationSetup): Reach {
  // A task names the project's files, and means their twins in a private copy too.
  const twins = rights.files.flatMap((file) => (isInside(project, file) ? join(folder, relative(project, file)) : []));
  const files = [...new Set([...rights.files, ...twins])];
  let masked: Promise<string[]> | undefined;
  return {
    folder,
    rights: { ...rights, files },
    // Looked for once a turn, and only if a command runs.
    masked: () => (masked ??= secretsToMask([folder, project, ...rights.directories], files)),
  };
}

async function prepare(turn: Turn): Promise<Loop> {
  const { setup, history, emit } = turn;
  const worker = requireLocalWorker(setup.config, setup.profile);
  const endpoint = endpointOf(providerOfBackend(worker, setup.config, setup.backend));
  const wantsShell = worker.allowShell && setup.rights.shell;
  const [facts, shell] = await Promise.all([probe(endpoint), wantsShell && shellIsAvailable(setup.rights)]);
  const model = await inspectModel(endpoint, facts, setup.model ?? worker.model);
  emit({ type: 'model', name: model.name });
  if (wantsShell && !shell) emit({ type: 'note', text: NO_SHELL_NOTE });

  const contextTokens = worker.contextTokens ?? model.contextTokens;
  const system: Message = { role: 'system', content: systemPrompt(setup, worker, contextTokens, emit) };
  const toolbox = new Toolbox({ write: setup.rights.write, shell }, worker, setup.crew);
  const preamble = system.content.length + JSON.stringify(toolbox.offers()).length;
  const window = new ContextWindow(history, preamble, contextTokens);
  return {
    ...turn,
    worker,
    endpoint,
    kind: facts.kind,
    model: model.name,
    system,
    toolbox,
    window,
    reach: reachOf(setup),
  };
}

function withCost(usage: Usage, { pricing }: LocalWorker): Usage {
  const { inputTokens, outputTokens, costUsd } = usage;
  if (costUsd !== undefined || !pricing || inputTokens === undefined || outputTokens === undefined) return usage;
  return { ...usage, costUsd: (inputTokens * pricing.input + outputTokens * pricing.output) / 1e6 };
}

async function askModel(loop: Loop, isFirst: boolean): Promise<Reply> {
  const { endpoint, kind, model, worker, history, window, signal, emit } = loop;
  window.trimIfFull();
  for (;;) {
    try {
      const reply = await complete({
        endpoint,
        kind,
        signal,
        patienceMs: isFirst ? PATIENCE_MS.atFirst : PATIENCE_MS.underWay,
        listen: () => skipThoughts((text) => emit({ type: 'text', text })),
        request: {
          model,
          worker,
          messages: [loop.system, ...history.messages],
          tools: loop.toolbox.offers(),
          maxTokens: window.replyTokens(worker.maxTokens),
          contextTokens: window.tokens,
        },
      });
      window.calibrate(reply.usage.inputTokens);
      emit({ type: 'usage', usage: withCost(reply.usage, worker) });
      return reply;
    } catch (error) {
      if (!(error instanceof ContextOverflow && window.makeRoom(error.contextTokens))) throw error;
    }
  }
}

async function runCalls(loop: Loop, text: string, calls: RawCall[], cutOff: boolean): Promise<void> {
  const { reach, history, toolbox, window, signal, emit } = loop;
  const parsed = calls.map(({ id, name, arguments: written }, at) => {
    const isHalf = cutOff && at === calls.length - 1 && !written.trim();
    return { id: id ?? newCallId(), name: name || 'unnamed', input: isHalf ? undefined : parseArguments(written) };
  });
  // Broken arguments in the history would make the server refuse every later request.
  const tool_calls = parsed.map(({ id, name, input = {} }): ToolCall => {
    return { id, type: 'function', function: { name, arguments: JSON.stringify(input) } };
  });
  history.add({ role: 'assistant', content: text, tool_calls });

  const outputLimit = Math.floor(window.outputLimit() / Math.min(3, Math.ceil(calls.length / 2)));
  const context = { ...reach, signal, emit, outputLimit };
  for (const { id, name, input } of parsed) {
    signal.throwIfAborted();
    const content = input
      ? await toolbox.call(name, input, context)
      : `Error: ${cutOff ? SAY.cutCall : SAY.brokenCall}`;
    history.add({ role: 'tool', tool_call_id: id, content });
  }
}

function gaveUp(cutOff: boolean): CrewError {
  const times = `${MAX_BAD_REPLIES} times in a row`;
  return cutOff
    ? new CrewError(
        'too_large',
        `The local model's reply hit the length limit ${times}.`,
        "Ask for less, raise the worker's `maxTokens`, or turn its thinking off.",
      )
    : new CrewError(
        'empty_answer',
        `The local model gave an empty reply ${times}.`,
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
    const reply = await askModel(loop, step === 0);
    const spoken = withoutThoughts(reply.text);
    const { text, calls } = reply.calls.length > 0 ? { ...reply, text: spoken } : callsInText(spoken, toolbox.names());
    // A call too mangled to name its tool is no more an answer than silence is.
    const said = /^\s*(<tool_call>|\[TOOL_CALLS\]|$)/.test(text) ? '' : text;

    if (calls.length > 0) {
      await runCalls(loop, text, calls, reply.cutOff);
    } else if (reply.cutOff || !said) {
      if (++badReplies === MAX_BAD_REPLIES) throw gaveUp(reply.cutOff);
      const advice = said ? SAY.cutAnswer : reply.cutOff ? SAY.cutCall : SAY.empty;
      history.add({ role: 'assistant', content: said || '(empty)' });
      history.add({ role: 'user', content: advice });
      answer += said;
      continue;
    } else {
      history.add({ role: 'assistant', content: text });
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
