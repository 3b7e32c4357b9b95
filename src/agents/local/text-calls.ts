import { jsonOrUndefined } from '../../system/lines.ts';
import { argumentsText, type RawCall } from './client/wire.ts';

// Models write their tool calls into the text, and servers pass on those they do not recognise. The common forms are
// read here. For any other, see ../call-markup.ts.

const NAME = '[\\w.-]{1,64}';
/** A namespace before a tag's name, such as `minimax:` or DeepSeek's `｜DSML｜`. */
const PREFIX = '(?:[\\w-]{1,20}:|[|｜‖]{1,2}DSML[|｜‖]{1,2} ?)?';

/** The starts of a call whose arguments are in tags. Each captures the tool's name. */
const BEFORE_TAGS = [
  `<function=(${NAME})>`,
  `<${PREFIX}(?:invoke|function) name="(${NAME})">`,
  // GLM
  `<tool_call>(${NAME})\\s{0,20}(?=<arg_key>|</tool_call>)`,
];
/** The starts of a call whose arguments are JSON. Each captures the tool's name. */
const BEFORE_ARGUMENTS = [
  // Mistral
  `\\[TOOL_CALLS\\](${NAME})(?:\\[CALL_ID\\]\\w{1,20})?(?:\\[ARGS\\])?`,
  // Kimi
  `<\\|tool_call_begin\\|> ?(?:functions\\.)?(${NAME}):\\d+ ?<\\|tool_call_argument_begin\\|>`,
  // DeepSeek V3 and V3.1
  `<｜tool▁call▁begin｜>function<｜tool▁sep｜>(${NAME})\\s\`\`\`json`,
  `<｜tool▁call▁begin｜>(${NAME})<｜tool▁sep｜>`,
  // gpt-oss
  `to=functions\\.(${NAME})[^{}\\n]{0,60}<\\|message\\|>`,
];
/** What stands before JSON that holds both the name and the arguments. */
const BEFORE_CALL =
  '<\\|?(?:tool_?calls?|tools|function_calls?|python_tag|start_action)\\|?>|\\[TOOL_(?:CALLS|REQUEST)\\]|functools';

/** A call's start: one of the above, or JSON at the start of a line. A tag in backticks is being talked about. */
const START = new RegExp(
  `(?<!\`)(?:(?<tags>${BEFORE_TAGS.join('|')})|(?<json>${BEFORE_ARGUMENTS.join('|')})\\s{0,20}(?=\\{)|(?:${BEFORE_CALL})\\s{0,20}(?=[{[]))|^[ \\t]{0,20}(?=\\{|\\[\\s{0,20}\\{)`,
  'gim',
);
const PARAMETER = `<parameter=(${NAME})>|<${PREFIX}param(?:eter)? name="(${NAME})"( string="\\w+")?>|<arg_key>(${NAME})</arg_key>\\s{0,20}<arg_value>`;
const PARAMETER_END = `</(?:${PREFIX}param(?:eter)?|arg_value)>`;
const WRAPPING = /<\/?[^<>\s]{1,40}>|```\w*/g;
const OPEN_WRAPPING = /(?:(?:<[^<>\n/]{1,40}>(?:assistant|commentary)?|```\w{0,20})\s*)+$/;

interface Found {
  calls: RawCall[];
  end: number;
}

/** Where the JSON value that opens at `start` closes, or the end of the text if it never does. */
function endOfJson(text: string, start: number): number {
  let depth = 0;
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (inString && character === '\\') at++;
    else if (character === '"') inString = !inString;
    else if (inString) continue;
    else if (character === '{' || character === '[') depth++;
    else if ((character === '}' || character === ']') && --depth === 0) return at + 1;
  }
  return text.length;
}

function asCall(value: unknown): RawCall | undefined {
  const written = value as Record<string, unknown> | null | undefined;
  const {
    tool_name,
    name = tool_name,
    arguments: given,
    parameters,
    description,
  } = (written?.function ?? written ?? {}) as Record<string, unknown>;
  // With a description it is a tool's definition.
  if (typeof name !== 'string' || (given ?? parameters) === undefined || description) return undefined;
  return { name, arguments: argumentsText(given ?? parameters) };
}

/** Small models say "no limit" as JavaScript or Python would. Strings are passed over. */
const withNulls = (json: string): string =>
  json.replace(/("(?:[^"\\]|\\.)*")|\b(?:Infinity|undefined|None)\b/g, (_, string) => string ?? 'null');

function readJson(text: string, start: number): Found {
  const end = endOfJson(text, start);
  const json = text.slice(start, end);
  const parsed = jsonOrUndefined(json) ?? (json.length < 1000 ? jsonOrUndefined(withNulls(json)) : undefined);
  if (parsed !== undefined) {
    const calls = [parsed].flat().map(asCall);
    return { calls: calls.every((call) => call !== undefined) ? calls : [], end };
  }
  // Broken or cut off: the model is told so, and nothing runs.
  const name = /^\[?\s*\{\s*["']name["']\s*:\s*["']([\w.-]+)["']\s*,\s*["'](?:arguments|parameters)/.exec(json)?.[1];
  return { calls: name ? [{ name, arguments: json }] : [], end };
}

/** The tags that open a call's own parameters. An XML file that is being written may hold tags of the same name. */
function parameterTags(body: string): RegExpExecArray[] {
  let depth = 0;
  return [...body.matchAll(new RegExp(`${PARAMETER}|${PARAMETER_END}`, 'g'))].filter(([tag]) => {
    // Qwen often leaves out the closing tag, and its opening one is no XML.
    if (tag.startsWith('<parameter=')) depth = 0;
    const closes = tag.startsWith('</');
    depth = Math.max(0, depth + (closes ? -1 : 1));
    return !closes && depth === 1;
  });
}

function parameterValue(written: string, stringAttribute: string | undefined): unknown {
  const value = written.replace(new RegExp(`${PARAMETER_END}\\s*$`), '');
  // DeepSeek says whether a value is text, and puts no line ends of its own round it.
  if (stringAttribute) return stringAttribute.includes('false') ? (jsonOrUndefined(value) ?? value) : value;
  return value.replace(/^\n/, '').replace(/\n$/, '');
}

/** A tag for each parameter, or JSON in place of them, up to the tag that closes the call. */
function readTags(text: string, opener: string, start: number, name: string): Found {
  // Only the call's own closing tag counts: a file that is being written may hold the others.
  const closer = opener.startsWith('<tool_call>')
    ? '</tool_call>'
    : `</${/^<(.*?(?:function|invoke))/i.exec(opener)?.[1]}>`;
  const close = text.indexOf(closer, start);
  if (close < 0) return { calls: [{ name, arguments: '{' }], end: text.length };
  const body = text.slice(start, close);
  const tags = parameterTags(body);
  const parameters = tags.map((tag, at): [string, unknown] => {
    const written = body.slice(tag.index + tag[0].length, tags[at + 1]?.index);
    const value = parameterValue(written, tag[3]);
    return [String(tag[1] ?? tag[2] ?? tag[4]), value];
  });
  const isJson = parameters.length === 0 || body.trimStart().startsWith('{');
  const written = isJson ? body.trim() : JSON.stringify(Object.fromEntries(parameters));
  return { calls: [{ name, arguments: written }], end: close + closer.length };
}

function readCall(text: string, match: RegExpExecArray): Found {
  const start = match.index + match[0].length;
  const { tags, json } = match.groups ?? {};
  const name = match.slice(1).findLast(Boolean) ?? '';
  if (tags) return readTags(text, tags, start, name);
  if (!json) return readJson(text, start);
  const end = endOfJson(text, start);
  return { calls: [{ name, arguments: text.slice(start, end) }], end };
}

/**
 * The calls in a reply's text, and the words before them. Untagged JSON counts only where it names one of `tools` and
 * no words follow it: otherwise it is an example in an answer.
 */
export function callsInText(text: string, tools: string[]): { text: string; calls: RawCall[] } {
  const pattern = new RegExp(START);
  const tagged: RawCall[] = [];
  let trailing: RawCall[] = [];
  let [firstTagged, firstTrailing, position] = [-1, -1, 0];
  let inFence = false;
  const passOver = (end: number): void => {
    const between = text.slice(position, end);
    if (between.replace(WRAPPING, '').trim()) trailing = [];
    if (between.split('```').length % 2 === 0) inFence = !inFence;
  };

  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    const [opener] = match;
    // What follows a result that the model made up rests on that result.
    if (tagged.length > 0 && text.slice(position, match.index).includes('<tool_response>')) break;
    passOver(match.index);
    const { calls, end } = readCall(text, match);
    if (opener.trim() && !inFence && calls.length > 0) {
      if (tagged.length === 0) firstTagged = match.index;
      for (const call of calls) tagged.push(call);
    } else if (calls.length > 0 && calls.every(({ name }) => tools.includes(name))) {
      if (trailing.length === 0) firstTrailing = match.index;
      for (const call of calls) trailing.push(call);
    } else trailing = [];
    position = end;
    pattern.lastIndex = end;
  }
  passOver(text.length);

  const [calls, start] = tagged.length > 0 ? [tagged, firstTagged] : [trailing, firstTrailing];
  if (calls.length === 0) return { text, calls };
  const words = text.slice(0, start).trimEnd();
  const wrapping = OPEN_WRAPPING.exec(words.slice(-200))?.[0] ?? '';
  return { text: words.slice(0, words.length - wrapping.length).trimEnd(), calls };
}
