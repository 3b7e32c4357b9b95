import { jsonOrUndefined } from '../../system/lines.ts';
import { argumentsText, type RawCall } from './client/wire.ts';

// Small models write their tool calls into the text, and servers pass on those they do not recognise.

/** A call's start: a tag, or JSON at the start of a line. A tag in backticks is being talked about. */
const START =
  /(?<!`)(?:<function=([\w.-]+)>|(?:<tool_call>|<tools>|\[TOOL_CALLS\])\s{0,20}(?=[{[]))|^[ \t]{0,20}(?=[{[])/gm;
const WRAPPING = /<\/?(?:tool_call|tools)>|```\w*/g;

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
    name,
    arguments: given,
    parameters,
    description,
  } = (written?.function ?? written ?? {}) as Record<string, unknown>;
  // With a description it is a tool's definition.
  if (typeof name !== 'string' || (given ?? parameters) === undefined || description) return undefined;
  return { name, arguments: argumentsText(given ?? parameters) };
}

function readJson(text: string, start: number): Found {
  const end = endOfJson(text, start);
  const json = text.slice(start, end);
  const parsed = jsonOrUndefined(json);
  if (parsed !== undefined) {
    const calls = [parsed].flat().map(asCall);
    return { calls: calls.every((call) => call !== undefined) ? calls : [], end };
  }
  // Broken or cut off: the model is told so, and nothing runs.
  const name = /^\[?\s*\{\s*["']name["']\s*:\s*["']([\w.-]+)["']\s*,\s*["'](?:arguments|parameters)/.exec(json)?.[1];
  return { calls: name ? [{ name, arguments: json }] : [], end };
}

/** `<function=NAME><parameter=KEY>value</parameter></function>`, or JSON in place of the parameters. */
function readFunction(text: string, start: number, name: string): Found {
  const close = text.indexOf('</function>', start);
  if (close < 0) return { calls: [{ name, arguments: '{' }], end: text.length };
  const body = text.slice(start, close);
  const parameters = body
    .split('<parameter=')
    .slice(1)
    .map((part): [string, string] => {
      const [keyEnd, valueEnd] = [part.indexOf('>'), part.lastIndexOf('</parameter>')];
      const value = part.slice(keyEnd + 1, valueEnd < 0 ? undefined : valueEnd);
      return [part.slice(0, keyEnd), value.replace(/^\n/, '').replace(/\n$/, '')];
    });
  const isJson = parameters.length === 0 || body.trimStart().startsWith('{');
  const written = isJson ? body.trim() : JSON.stringify(Object.fromEntries(parameters));
  return { calls: [{ name, arguments: written }], end: close + '</function>'.length };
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
    const [opener, functionName] = match;
    passOver(match.index);
    const { calls, end } = functionName
      ? readFunction(text, pattern.lastIndex, functionName)
      : readJson(text, pattern.lastIndex);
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
  return { text: words.replace(/(<tool_call>|```\w{0,20})$/, '').trimEnd(), calls };
}
