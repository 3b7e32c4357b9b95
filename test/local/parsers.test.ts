import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { holdsCallMarkup } from '../../src/agents/call-markup.ts';
import { ollamaWire } from '../../src/agents/local/client/ollama-wire.ts';
import { openaiWire } from '../../src/agents/local/client/openai-wire.ts';
import { ServerError } from '../../src/agents/local/client/wire.ts';
import { callsInText } from '../../src/agents/local/text-calls.ts';
import { skipThoughts, withoutThoughts } from '../../src/agents/local/thinking.ts';
import { check, cuts, cutUp } from '../rig/property.ts';
import { chunk } from './helpers.ts';

const TOOLS = ['read_file', 'write_file', 'run'];
const SYNTAX = [...'{}[]"\\\n\r`:, ', '```', '<tool_call>', '</tool_call>', '<function=run>', '</function>', '"name"'];
const awkward = (...more) =>
  fc.string({ unit: fc.oneof(fc.constantFrom(...SYNTAX, ...more), fc.string({ unit: 'grapheme', maxLength: 2 })) });
const anyText = awkward('<parameter=a>', '\u2028', 'data: ', '[DONE]', '{"name":"run","arguments":');
const words = fc.stringMatching(/^[A-Za-z][A-Za-z ,.]{0,30}\.$/);
const aCall = fc.record({
  name: fc.constantFrom(...TOOLS),
  arguments: fc.dictionary(fc.constantFrom('path', 'content', 'name'), anyText, { noNullPrototype: true }),
});
const someCalls = fc.array(aCall, { minLength: 1, maxLength: 3 });
const parsed = (calls) => calls.map((call) => ({ name: call.name, arguments: JSON.parse(call.arguments) }));

const read = (wire, bytes, sizes) => wire.read(Readable.from(cutUp(bytes, sizes), { objectMode: false }), () => {});

const wrappers = fc.constantFrom(
  (json) => json,
  (json) => `\`\`\`json\n${json}\n\`\`\``,
  (json) => `<tool_call>\n${json}\n</tool_call>`,
  (json) => `<tools>${json}</tools>`,
);

check(
  'calls written as JSON come back whole, whatever their arguments hold',
  fc.property(words, someCalls, wrappers, fc.constantFrom(0, 2), (before, calls, wrap, indent) => {
    const found = callsInText(
      [before, ...calls.map((call) => wrap(JSON.stringify(call, null, indent)))].join('\n'),
      TOOLS,
    );
    expect([found.text, parsed(found.calls)]).toEqual([before, calls]);
  }),
);

check(
  'a call written with function and parameter tags comes back whole',
  fc.property(
    awkward().filter((value) => !value.includes('</function>')),
    (content) => {
      const written = `<function=write_file>\n<parameter=content>\n${content}\n</parameter>\n</function>`;
      expect(parsed(callsInText(written, TOOLS).calls)).toEqual([{ name: 'write_file', arguments: { content } }]);
    },
  ),
);

test("an XML file's own parameter tags stay in the file", () => {
  const content = '<suite>\n<parameter name="path">a</parameter>\n<param name="b">c</param>\n</suite>';
  const written = `<invoke name="write_file"><parameter name="content">${content}</parameter><parameter name="path">a.xml</parameter></invoke>`;
  expect(parsed(callsInText(written, TOOLS).calls)).toEqual([
    { name: 'write_file', arguments: { content, path: 'a.xml' } },
  ]);
});

check(
  'a call that is cut short never has usable arguments',
  fc.property(aCall, fc.nat(), (call, cut) => {
    const json = JSON.stringify(call);
    const { calls } = callsInText(`<tool_call>${json.slice(0, cut % json.length)}`, TOOLS);
    expect(calls.length).toBeLessThan(2);
    for (const found of calls) expect(() => JSON.parse(found.arguments)).toThrow();
  }),
);

check(
  'any text is either left as it is, or gives calls and its opening',
  fc.property(anyText, (text) => {
    const found = callsInText(text, TOOLS);
    expect(found.text).toBe(found.calls.length > 0 ? text.slice(0, found.text.length) : text);
  }),
);

test.for(['{\n', '[1]\n', '<tool_call>', '<function=a>', ' ', '```\n', '<function=a></function>'])(
  'two megabytes of %j take no quadratic time',
  (unit) => {
    const text = unit.repeat(2_000_000 / unit.length);
    expect(text.startsWith(callsInText(withoutThoughts(text), TOOLS).text)).toBe(true);
    expect(holdsCallMarkup(text, TOOLS)).toBe(unit.startsWith('<'));
  },
);

check(
  'a thought is skipped wherever the stream is cut',
  fc.property(fc.option(anyText), words, cuts, (thought, answer, sizes) => {
    const whole = thought === null ? answer : `\n<think>${thought}</think>\n\n${answer}`;
    const said = [];
    cutUp(whole, sizes).forEach(skipThoughts((piece) => said.push(piece)));
    expect([said.join('').trim(), withoutThoughts(whole)]).toEqual([answer, answer]);
  }),
);

/** Each gives a reply's bytes, which end with the last byte that a whole reply needs. */
const ENCODERS = [
  [
    'Chat Completions',
    openaiWire,
    (text, calls, sizes, lineEnd) => {
      const pieces = calls.flatMap((call, index) => [
        { index, id: `c${index}`, function: { name: call.name } },
        ...cutUp(JSON.stringify(call.arguments), sizes).map((piece) => ({ index, function: { arguments: piece } })),
      ]);
      const chunks = [
        ...cutUp(text, sizes).map((content) => chunk({ content })),
        ...pieces.map((piece) => chunk({ tool_calls: [piece] })),
        chunk({}, 'stop'),
      ];
      return [': waiting', ...chunks.map((each) => `data: ${JSON.stringify(each)}`)].join(lineEnd + lineEnd);
    },
  ],
  [
    'Ollama',
    ollamaWire,
    (text, calls, sizes, lineEnd) => {
      const said = cutUp(text, sizes).map((content) => ({ message: { content } }));
      const called = calls.map((call) => ({ message: { tool_calls: [{ function: call }] } }));
      return [...said, ...called, { done: true }].map((line) => JSON.stringify(line)).join(lineEnd);
    },
  ],
];

for (const [name, wire, encode] of ENCODERS) {
  const reply = [anyText, someCalls, cuts, fc.constantFrom('\n', '\r\n')];

  check(
    `${name}: a reply is the same wherever its bytes are cut`,
    fc.asyncProperty(...reply, async (text, calls, sizes, lineEnd) => {
      const got = await read(wire, Buffer.from(encode(text, calls, sizes, lineEnd)), sizes);
      expect([got.text, parsed(got.calls)]).toEqual([text, calls]);
    }),
  );

  check(
    `${name}: a stream that stops early is a fault to retry, never a reply`,
    fc.asyncProperty(...reply, fc.nat(), async (text, calls, sizes, lineEnd, cut) => {
      const bytes = Buffer.from(encode(text, calls, sizes, lineEnd));
      await expect(read(wire, bytes.subarray(0, cut % bytes.length), [64])).rejects.toMatchObject({ status: 502 });
    }),
  );

  const shapes = fc.dictionary(fc.constantFrom('choices', 'message', 'error', 'usage'), fc.jsonValue());
  const line = fc.oneof(
    anyText,
    shapes.map(JSON.stringify),
    shapes.map((shape) => `data: ${JSON.stringify(shape)}\n`),
  );
  check(
    `${name}: noise is the server's fault, and no crash of ours`,
    fc.asyncProperty(fc.array(line), async (lines) => {
      await expect(read(wire, Buffer.from(lines.join('\n')), [64])).rejects.toBeInstanceOf(ServerError);
    }),
  );
}
