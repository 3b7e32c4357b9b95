// A model file that real llama.cpp and real Ollama load, and that plays a script instead of having been trained.
//
// Its one layer is all zeros, so each token follows from the token before it and from nothing else. The chat template
// ends a prompt with one character after a user's message and with another after a tool's result. Each of the two
// starts a chain of tokens, and each token spells a third of a scripted reply. A prompt costs one token for each byte.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

const WIDTH = 64;
const CUES = { afterUser: '\n', afterTool: ' ' };
const [OPEN, CLOSE] = ['<|im_start|>', '<|im_end|>'];

export const toolCallText = (name, input) =>
  `<tool_call>\n{"name": "${name}", "arguments": ${JSON.stringify(input)}}\n</tool_call>`;

/** GPT-2's vocabulary shows the bytes that do not print as the characters from U+0100 on. */
function byteTokens() {
  const bytes = [...Array(256).keys()];
  const unprintable = bytes.filter((byte) => byte <= 32 || (byte >= 127 && byte <= 160) || byte === 173);
  return bytes.map((byte) => String.fromCharCode(unprintable.includes(byte) ? 256 + unprintable.indexOf(byte) : byte));
}

/** The tokens, and the [token, next token] pairs that the weights must hold. */
function compile(replies) {
  const bytes = byteTokens();
  // A loader wants at least one merge, and its result in the vocabulary.
  const merge = [bytes[1], bytes[1]];
  const vocabulary = [...bytes, OPEN, CLOSE, merge.join('')];
  const links = [];
  for (const [when, cue] of Object.entries(CUES)) {
    const spelt = [...Buffer.from(replies[when])].map((byte) => bytes[byte]).join('');
    let previous = cue.charCodeAt(0);
    for (const third of spelt.match(new RegExp(`.{1,${Math.ceil(spelt.length / 3)}}`, 'g'))) {
      if (!vocabulary.includes(third)) vocabulary.push(third);
      const token = vocabulary.indexOf(third);
      const known = links.find(([from]) => from === previous);
      if (known && known[1] !== token) throw new Error(`The replies share a part, so reword: ${replies[when]}`);
      if (!known) links.push([previous, token]);
      previous = token;
    }
  }
  return { vocabulary, links, merge: merge.join(' ') };
}

/** Link n lives in dimension n. The last dimension is for every other token, and ends the reply. */
function weights({ vocabulary, links }) {
  const matrix = (rows) => ({ shape: [WIDTH, rows], values: new Float32Array(WIDTH * rows) });
  const norm = { shape: [WIDTH], values: new Float32Array(WIDTH).fill(1) };
  const [input, output] = [matrix(vocabulary.length), matrix(vocabulary.length)];
  for (const token of vocabulary.keys()) {
    const link = links.findIndex(([from]) => from === token);
    const [dimension, next] = link < 0 ? [WIDTH - 1, vocabulary.indexOf(CLOSE)] : [link, links[link][1]];
    input.values[token * WIDTH + dimension] = 1;
    output.values[next * WIDTH + dimension] = 10;
  }
  const zeroed = ['attn_q', 'attn_k', 'attn_v', 'attn_output', 'ffn_up', 'ffn_gate', 'ffn_down'];
  return {
    token_embd: input,
    'blk.0.attn_norm': norm,
    'blk.0.ffn_norm': norm,
    ...Object.fromEntries(zeroed.map((name) => [`blk.0.${name}`, matrix(WIDTH)])),
    output_norm: norm,
    output,
  };
}

const uint32 = (value) => Buffer.from(new Uint32Array([value]).buffer);
const uint64 = (value) => Buffer.from(new BigUint64Array([BigInt(value)]).buffer);
const sized = (text) => [uint64(Buffer.byteLength(text)), Buffer.from(text)];

/** A metadata value, as GGUF's number for its type and its bytes. */
function encode(value) {
  if (typeof value === 'string') return [8, sized(value)];
  if (typeof value === 'boolean') return [7, Buffer.from([value ? 1 : 0])];
  if (Number.isInteger(value)) return [4, uint32(value)];
  if (typeof value === 'number') return [6, Buffer.from(new Float32Array([value]).buffer)];
  const items = value.map((item) => encode(item)[1]);
  // The one list of numbers, the token types, must be of signed ones.
  return [9, [uint32(typeof value[0] === 'string' ? 8 : 5), uint64(value.length), items]];
}

function gguf(metadata, tensors) {
  const parts = [Buffer.from('GGUF'), uint32(3), ...[tensors, metadata].map((map) => uint64(Object.keys(map).length))];
  for (const [key, value] of Object.entries(metadata)) {
    const [type, bytes] = encode(value);
    parts.push(sized(key), uint32(type), bytes);
  }
  let data = Buffer.alloc(0);
  for (const [name, { shape, values }] of Object.entries(tensors)) {
    parts.push(sized(`${name}.weight`), uint32(shape.length), shape.map(uint64), uint32(0), uint64(data.length));
    data = Buffer.concat([data, Buffer.from(values.buffer)]);
  }
  const header = Buffer.concat(parts.flat(Number.POSITIVE_INFINITY));
  return Buffer.concat([Buffer.concat([header], Math.ceil(header.length / 32) * 32), data]);
}

// An assistant's turn is shown just as it was generated, cue and all, as a trained model's template does.
const JINJA_TEMPLATE = [
  `{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}`,
  `{% for turn in messages %}{{ '${OPEN}' + turn.role + '\\n' }}`,
  `{% if turn.role == 'assistant' and not loop.first and messages[loop.index0 - 1].role == 'tool' %}{{ ' ' }}{% endif %}`,
  `{{ turn.content or '' }}{% for call in turn.tool_calls or [] %}`,
  `{{ '<tool_call>\\n{"name": "' + call.function.name + '", "arguments": ' }}{{ call.function.arguments | tojson }}`,
  `{{ '}\\n</tool_call>' }}{% endfor %}{{ '${CLOSE}\\n' }}{% endfor %}`,
  `{% if add_generation_prompt %}{{ '${OPEN}assistant\\n' + (' ' if messages[-1].role == 'tool' else '') }}{% endif %}`,
].join('');

const GO_TEMPLATE = [
  `{{ range .Tools }}{{ . }}{{ end }}{{ $cue := "" }}{{ range .Messages }}${OPEN}{{ .Role }}\n{{ .Content }}`,
  '{{ if .ToolCalls }}{{ range .ToolCalls }}',
  '<tool_call>\n{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\n</tool_call>{{ end }}{{ end }}',
  `${CLOSE}\n{{ if eq .Role "tool" }}{{ $cue = " " }}{{ else }}{{ $cue = "" }}{{ end }}{{ end }}${OPEN}assistant\n{{ $cue }}`,
].join('');

/** `replies` is { afterUser, afterTool }. Gives the paths of the model and of Ollama's Modelfile for it. */
export function writeReplayModel(folder, replies) {
  const script = compile(replies);
  const { vocabulary } = script;
  const metadata = {
    'general.architecture': 'llama',
    'general.file_type': 0,
    'llama.block_count': 1,
    'llama.context_length': 65_536,
    'llama.embedding_length': WIDTH,
    'llama.feed_forward_length': WIDTH,
    'llama.attention.head_count': 1,
    'llama.attention.head_count_kv': 1,
    'llama.attention.layer_norm_rms_epsilon': 0.00001,
    'llama.vocab_size': vocabulary.length,
    'tokenizer.chat_template': JINJA_TEMPLATE,
    'tokenizer.ggml.model': 'gpt2',
    'tokenizer.ggml.pre': 'gpt-2',
    'tokenizer.ggml.tokens': vocabulary,
    'tokenizer.ggml.token_type': vocabulary.map((token) => ([OPEN, CLOSE].includes(token) ? 3 : 1)),
    'tokenizer.ggml.merges': [script.merge],
    'tokenizer.ggml.add_bos_token': false,
    'tokenizer.ggml.bos_token_id': vocabulary.indexOf(OPEN),
    'tokenizer.ggml.eos_token_id': vocabulary.indexOf(CLOSE),
  };
  const [model, modelfile] = [join(folder, 'replay.gguf'), join(folder, 'Modelfile')];
  writeFileSync(model, gguf(metadata, weights(script)));
  writeFileSync(modelfile, `FROM ./replay.gguf\nTEMPLATE """${GO_TEMPLATE}"""\n`);
  return { model, modelfile };
}
