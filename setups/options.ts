import { parseArgs } from 'node:util';
import { VENDORS } from '../test/rig/world.ts';
import { SETUPS, setupNamed } from './projects/index.ts';
import { COPIES } from './trial.ts';

const AGENTS = ['local', ...VENDORS];

const USAGE = `Usage: npm run setups -- [SET-UP...] [options]
  --agents LIST   of ${AGENTS.join(',')} (default: all)
  --copies LIST   of ${Object.keys(COPIES).join(',')} (default: mounted,moved)
  --fetch         only download the packages
  --costs         measure a copy of a project with 500 MB of dependencies instead`;

function listOf(text, known) {
  const unknown = text.split(',').find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`"${unknown}" is not one of ${known.join(', ')}.`);
  return text.split(',');
}

export function readOptions() {
  try {
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: {
        agents: { type: 'string', default: AGENTS.join() },
        copies: { type: 'string', default: 'mounted,moved' },
        fetch: { type: 'boolean' },
        costs: { type: 'boolean' },
      },
    });
    return {
      ...values,
      setups: positionals.length > 0 ? positionals.map(setupNamed) : SETUPS,
      agents: listOf(values.agents, AGENTS),
      copies: listOf(values.copies, Object.keys(COPIES)),
    };
  } catch (error) {
    console.error(`${error.message}\n\n${USAGE}`);
    process.exit(2);
  }
}
