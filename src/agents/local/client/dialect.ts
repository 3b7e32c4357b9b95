import type { Fields } from './thoughts.ts';
import type { Message, ServerError, ToolOffer } from './wire.ts';

// Servers and chat templates each have rules of their own, and a gateway hides which is behind it. So no rule is guessed
// from a URL or a model's name: a request that is refused is sent again with the change that the refusal asks for.

/** One departure from plain Chat Completions. */
export interface Adjustment {
  settings?(settings: Fields): Fields;
  messages?(messages: Message[], tools: ToolOffer[]): Message[];
}

/** What one model on one server needs. */
export type Dialect = readonly Adjustment[];

const without =
  (...names: string[]) =>
  (settings: Fields): Fields =>
    Object.fromEntries(Object.entries(settings).filter(([name]) => !names.includes(name)));

const eachReply =
  (change: (reply: Message & { role: 'assistant' }) => Message) =>
  (messages: Message[]): Message[] =>
    messages.map((message) => (message.role === 'assistant' ? change(message) : message));

/** User and assistant take turns: the user's messages in a row become one, and none follows a tool's result. */
function alternating(messages: Message[]): Message[] {
  const turns: Message[] = [];
  for (const message of messages) {
    const last = turns.at(-1);
    if (message.role === 'user' && last?.role === 'user') {
      const images = [...(last.images ?? []), ...(message.images ?? [])];
      turns[turns.length - 1] = { role: 'user', content: `${last.content}\n\n${message.content}`, images };
      continue;
    }
    if (message.role === 'user' && last?.role === 'tool') turns.push({ role: 'assistant', content: 'Noted.' });
    turns.push(message);
  }
  return turns;
}

export const CALL_FORM = '<tool_call>{"name": "tool_name", "arguments": {"argument_name": "value"}}</tool_call>';

/** A model that was not trained on tools' results otherwise repeats a call that worked, and gives up after one that failed. */
const nextStep = (result: string): string =>
  /^(Error|Refused|Exit code [^0])/.test(result)
    ? 'That failed. Use relative paths. Reply with the tool call that the task needs next, or say what stops you.'
    : 'Is the task done? If so, say what you did in one plain sentence. If not, take the next step.';

const describeTools = (tools: ToolOffer[]): string => `You have these tools:
<tools>${JSON.stringify(tools.map((tool) => tool.function))}</tools>

To call a tool, reply in exactly this form. Its result comes in the next message.
${CALL_FORM}`;

function asText(message: Message, tools: ToolOffer[]): Message {
  if (message.role === 'system') return { role: 'system', content: `${message.content}\n\n${describeTools(tools)}` };
  if (message.role === 'tool')
    return {
      role: 'user',
      content: `<tool_response>\n${message.content}\n</tool_response>\n${nextStep(message.content)}`,
    };
  if (message.role === 'user' || !message.tool_calls) return message;
  const calls = message.tool_calls.map(
    ({ function: call }) => `<tool_call>{"name": "${call.name}", "arguments": ${call.arguments}}</tool_call>`,
  );
  return { role: 'assistant', content: [message.content, ...calls].join('\n').trim(), extra: message.extra };
}

/** For a model whose server or chat template has no place for tools. */
export const TOOLS_IN_PROMPT: Adjustment = {
  settings: without('tools'),
  messages: (messages, tools) => alternating(messages.map((message) => asText(message, tools))),
};

/** Nine letters and digits, and no two alike, which suits every server. */
function withPlainIds(messages: Message[]): Message[] {
  let [calls, results] = [0, 0];
  const idOf = (number: number): string => `call${String(number).padStart(5, '0')}`;
  return messages.map((message) => {
    if (message.role === 'tool') return { ...message, tool_call_id: idOf(++results) };
    if (message.role !== 'assistant') return message;
    return { ...message, tool_calls: message.tool_calls?.map((call) => ({ ...call, id: idOf(++calls) })) };
  });
}

function withNamedResults(messages: Message[]): Message[] {
  let names: string[] = [];
  return messages.map((message) => {
    if (message.role === 'assistant') names = message.tool_calls?.map((call) => call.function.name) ?? [];
    return message.role === 'tool' ? { ...message, name: names.shift() } : message;
  });
}

const WITHOUT_THOUGHTS: Adjustment = {
  messages: eachReply((reply) => ({
    ...reply,
    extra: undefined,
    tool_calls: reply.tool_calls?.map((call) => ({ ...call, extra: undefined })),
  })),
};

const ALTERNATING: Adjustment = { messages: alternating };
const PLAIN_IDS: Adjustment = { messages: withPlainIds };
const NO_EMPTY_TEXT: Adjustment = {
  messages: eachReply((reply) => (reply.content ? reply : { ...reply, extra: { ...reply.extra, content: null } })),
};

/** A history is refused in too many wordings to list, so these are tried whatever the words. Few servers mind them. */
const WORTH_TRYING = [WITHOUT_THOUGHTS, PLAIN_IDS, ALTERNATING, NO_EMPTY_TEXT];

/** What Google documents for a call that has no signature, such as one that was written as text. */
const UNSIGNED = { extra_content: { google: { thought_signature: 'skip_thought_signature_validator' } } };

/** The words of a refusal, and the change that answers it. The changes are made in this order. */
const RULES: [refusal: RegExp | undefined, Adjustment][] = [
  [undefined, WITHOUT_THOUGHTS],
  [
    /not support tools|support tool use|enable-auto-tool-choice|requires --jinja|(tools?|function).?(calling|use)\W* (is )?not (supported|enabled)/i,
    TOOLS_IN_PROMPT,
  ],
  [
    /system\W* ((role|message|prompt)s? )?(is |are )?not supported|(not|n't) support \W?system|only user and assistant roles|developer instruction is not enabled/i,
    { messages: (all) => alternating(all.map((each) => (each.role === 'system' ? { ...each, role: 'user' } : each))) },
  ],
  [/must alternate|unexpected role|successive user|consecutive user/i, ALTERNATING],
  [/tool.?(call|use)(s?\W\d+\W)?.?ids?\b|duplicate\W+(\w+\W+){0,3}ids?\b|ids must be unique/i, PLAIN_IDS],
  [/function_?response\.name|name cannot be empty/i, { messages: withNamedResults }],
  [
    /reasoning_content.{0,40}(missing|passed back|required)|missing.{0,20}reasoning_content/i,
    {
      messages: eachReply((reply) => ({
        ...reply,
        extra: { ...reply.extra, reasoning_content: reply.extra?.reasoning_content || ' ' },
      })),
    },
  ],
  [
    /missing.{0,20}thought.?signature/i,
    {
      messages: eachReply((reply) => ({
        ...reply,
        tool_calls: reply.tool_calls?.map((call, at) =>
          at > 0 ? call : { ...call, extra: { ...UNSIGNED, ...call.extra } },
        ),
      })),
    },
  ],
  [/(content|text).{0,60}(non-empty|not be empty|is blank|is empty|at least 1 char)|empty text/i, NO_EMPTY_TEXT],
  [
    /max_tokens.*max_completion_tokens/s,
    { settings: ({ max_tokens, ...rest }) => ({ max_completion_tokens: max_tokens, ...rest }) },
  ],
  [/reasoning_effort to \W*none/i, { settings: (settings) => ({ ...settings, reasoning_effort: 'none' }) }],
  // Only fields that crewmesh itself adds, and that the work can do without. What the user asked for is never left out.
  ...['temperature', 'stream_options', 'chat_template_kwargs'].map((name): [RegExp, Adjustment] => [
    new RegExp(name),
    { settings: without(name) },
  ]),
  [
    /verified to stream|"param":\s*"stream"|stream(ing)?\W* (is )?not supported|tools with stream|in streaming mode/i,
    { settings: (settings) => ({ ...without('stream_options')(settings), stream: false }) },
  ],
];

const LENGTH_FIELDS = ['max_tokens', 'max_completion_tokens'];

/** For a model whose longest reply is shorter than was asked for. A refusal that names no figure gets half. */
function shorterReplies(refusal: string, body: Buffer): Adjustment {
  const sent = JSON.parse(body.toString());
  const asked: number = sent.max_completion_tokens ?? sent.max_tokens;
  const figures = refusal.match(/(?<=(?:at most|<=|equal to|\[1,|maximum(?: value)?(?: is| of)?|> )\W{0,3})\d+/g) ?? [];
  const most = figures.map(Number).find((figure) => figure > 1 && figure < asked) ?? Math.max(1024, asked >> 1);
  const capped = ([name, value]: [string, unknown]): [string, unknown] => [
    name,
    LENGTH_FIELDS.includes(name) && typeof value === 'number' ? Math.min(value, most) : value,
  ];
  return { settings: (settings) => Object.fromEntries(Object.entries(settings).map(capped)) };
}

const rank = (adjustment: Adjustment): number => RULES.findIndex(([, each]) => each === adjustment);

/** The dialects to try after a refusal, the likeliest first. `body` is the request that was refused. */
export function dialectsAfter(dialect: Dialect, { status, message: refusal }: ServerError, body: Buffer): Dialect[] {
  const isInvalid = status === 400 || status === 422;
  // A chat template's complaint comes as a 500, and OpenRouter's "no endpoint takes this" as a 404.
  if (!isInvalid && status !== 404 && status !== 500) return [];
  const changes = RULES.flatMap(([words, adjustment]) => (words?.test(refusal) ? adjustment : []));
  if (isInvalid && /max_?(completion_|new_|output_?)?tokens/i.test(refusal))
    changes.push(shorterReplies(refusal, body));
  if (isInvalid) changes.push(...WORTH_TRYING);
  return changes
    .filter((change) => !dialect.includes(change))
    .map((change) => [...dialect, change].sort((a, b) => rank(a) - rank(b)));
}
