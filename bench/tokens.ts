// What the tool list and a reply cost a lead's context.
import { ownTokens, REPLIES, toolListTokens } from '../test/rig/token-counts.ts';
import { inWorld } from './measure.ts';
import { figure, listOf } from './report.ts';

export async function benchTokens() {
  const { tools, tokens } = await inWorld({}, toolListTokens);
  const replies = [];
  for (const [kind, reply] of Object.entries(REPLIES)) {
    const value = await inWorld({}, (world) => ownTokens(world, reply));
    replies.push({ name: `A reply's own words: ${kind}`, value, unit: 'tokens' });
  }
  const longest = Math.max(...replies.map(({ value }) => value));
  return {
    table: listOf([
      { name: `The ${tools.length} tools that Claude Code sees`, value: tokens, unit: 'tokens' },
      ...replies,
    ]),
    goals: [
      ['The tool list within 2,000 tokens', figure(tokens), tokens <= 2000],
      ["Every reply's own words under 80 tokens", `${longest} at most`, longest < 80],
    ],
  };
}
