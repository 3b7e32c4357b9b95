// Every model family has its own markup for a tool call, and new ones keep coming. Whatever looks like one and was not
// read as a call must not pass for an answer. A mistake here costs little: the model is only asked again.

const ANY_FAMILY = [
  // A tag or special token that speaks of calls or makes up their results, whatever its namespace and punctuation.
  /<[^<>\s]{0,24}(?:(?:tool|function|func)[_▁-]?(?:call|use(?!_error)|code|request|response|result)|DSML|python_tag|start_action|action_start)[^<>\n]{0,80}(?:>|$)/im,
  /<(?:[\w-]{1,20}:)?(?:invoke name=|function[= ]|tool name=|use_mcp_tool>|tools?>\s*[{[<])/i,
  /\[TOOL_(?:CALLS?|REQUEST)\]|\bto=functions\./,
];

/** Markup that is built round the name of a tool. */
const namingOneOf = (names: string): RegExp =>
  new RegExp(
    [
      // <read_file><path>… and <read_file path="…">
      `<(?:${names})(?:>\\s*(?:\\{|<\\w+>[^<\\n]+</)| \\w+=)`,
      // [read_file(path="…")] and print(default_api.read_file(path="…"))
      `^[ \\t]*(?:\\[|print\\()?(?:\\w+\\.)?(?:${names})\\(\\s*(?:\\w+ ?=[^>=]|\\{\\s*"|\\)\\])`,
      // call:read_file{…}, Action: read_file and read_file {"path": …}
      `(?:\\bcall:|^Action: ?|^>>>)(?:${names})\\b|^[ \\t]*(?:${names})\\s{0,3}\\{"`,
      // JSON with field names of its own, or broken.
      `^[ \\t]*\\[?\\s{0,20}\\{\\s{0,20}["']?(?:name|tool|tool_name|function|action)["']?\\s{0,3}: ?["'](?:${names})["']`,
      `^[ \\t]*\\{\\s{0,20}"tool_calls?"`,
    ].join('|'),
    'm',
  );

/** Markup in backticks is being talked about, unless a reply ends on a block that is nothing else. */
export function holdsCallMarkup(text: string, tools: string[]): boolean {
  const patterns = tools.length > 0 ? [...ANY_FAMILY, namingOneOf(tools.join('|'))] : ANY_FAMILY;
  const parts = text.trimEnd().replace(/```$/, '').split('```');
  const prose = parts
    .filter((_, at) => at % 2 === 0)
    .join('\n')
    .replace(/`[^`\n]*`/g, '');
  if (patterns.some((pattern) => pattern.test(prose))) return true;
  if (parts.length % 2 === 1) return false;
  const [, language = '', code = ''] = /^(\w*)\s*(.*)/s.exec(parts.at(-1) ?? '') ?? [];
  return language.startsWith('tool_') || patterns.some((pattern) => code.search(pattern) === 0);
}

/** For the answer of any agent, whose tools are not known. One that goes on in words only mentions the markup. */
export const endsOnCallMarkup = (answer: string): boolean =>
  (answer.trimEnd().endsWith('>') || /^\[TOOL_CALLS\]/m.test(answer)) && holdsCallMarkup(answer, []);
