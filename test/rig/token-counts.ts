// What crewmesh costs a lead's context, in o200k tokens.
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { registerHosts, runHost } from './hosts.ts';
import { steps, writes } from './moves.ts';

/** The tools as real Claude Code sends them to its model when it loads them all. */
export async function toolListTokens(world) {
  await registerHosts(world, ['claude']);
  await runHost(world, 'claude', 'Hello.', { env: { ENABLE_TOOL_SEARCH: 'false' } });
  const tools = world.model.requests.at(-1).body.tools.filter(({ name }) => name.startsWith('mcp__crewmesh__'));
  return { tools, tokens: countTokens(JSON.stringify(tools)) };
}

/** The agent says nothing but this mark, so the rest of a reply is crewmesh's own. */
const MARK = '§';

export const REPLIES = {
  'a short answer': { script: () => MARK, shape: /done.*\$/ },
  'a background job': { script: () => MARK, task: { background: true }, shape: /running.*wait_job/s },
  'verified work': {
    script: steps(writes('a.js', 'a\n'), MARK),
    task: { verify: 'test -s a.js' },
    shape: /changed: .*verify: /s,
  },
  'a long answer, saved and shortened': { script: () => MARK.repeat(50_000), shape: /saved: .*left out/s },
};

/** Asks Claude Code, whose status line is the longest: it reports a cost. */
export async function ownTokens(world, { script, task, shape }) {
  world.model.script = script;
  const { text, id } = await (await world.connect()).call('ask_claude', { prompt: 'Go.', ...task });
  if (!shape.test(text)) throw new Error(`Not the reply that was meant: ${text}`);
  // A random id takes from three to ten tokens, so a typical one stands in.
  return countTokens(text.replaceAll(MARK, '').replaceAll(id, 'job_h3hc79p7'));
}
