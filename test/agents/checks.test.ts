// What `doctor` and `list_workers` say of agents that cannot work.
import { expect, onTestFinished, test, vi } from 'vitest';
import { openAndCheck } from '../../src/agents/process/connecting.ts';
import { addPi, needsPi, startWorld } from '../rig/index.ts';

async function check(world) {
  const { stdout } = await world.cli(['doctor', '--json']);
  expect(world.model.requests).toEqual([]);
  expect(world.processes().filter(({ command }) => !command.includes('crewmesh.cjs'))).toEqual([]);
  return Object.fromEntries(JSON.parse(stdout).map(({ name, ready, detail }) => [name, `${ready}: ${detail}`]));
}

test('each agent says what it lacks, and a login in settings or in a profile counts', async () => {
  const agents = {
    present: { protocol: 'command', command: ['cat'] },
    absent: { protocol: 'command', command: ['no-such-program'] },
    crashing: { protocol: 'acp', command: ['sh', '-c', 'echo no such flag >&2; exit 3'] },
  };
  const workers = {
    keyed: { agent: 'claude', env: { ANTHROPIC_API_KEY: '$PROFILE_KEY' } },
    helped: { agent: 'claude', env: { CLAUDE_CONFIG_DIR: '$HOME/other' } },
    unset: { agent: 'claude', env: { ANTHROPIC_API_KEY: '$NOT_SET' } },
  };
  const env = { PROFILE_KEY: 'profile-key', ANTHROPIC_API_KEY: undefined, GEMINI_API_KEY: undefined };
  const world = await startWorld({ env, config: { agents, workers } });
  world.write('~/other/settings.json', { apiKeyHelper: 'echo helper-key' });

  const rows = await check(world);

  expect(rows.config).toMatch(/^true/);
  expect(rows).toMatchObject({
    claude: expect.stringMatching(/^false: .*not logged in.*claude auth login/),
    gemini: expect.stringMatching(/^false: .*not logged in.*GEMINI_API_KEY/),
    present: expect.stringMatching(/^true: .*cat found/),
    absent: expect.stringMatching(/^false: .*not installed.*agents\.absent\.command/),
    crashing: expect.stringMatching(/^false: .*exit 3.*no such flag/),
    'worker keyed': expect.stringMatching(/^true: .*logged in/),
    'worker helped': expect.stringMatching(/^true: .*logged in/),
    'worker unset': expect.stringMatching(/^false: .*NOT_SET/),
  });
  expect(JSON.stringify(rows)).not.toMatch(/(profile|helper)-key/);
});

test('Pi is ready only with a model', async (context) => {
  needsPi(context);
  const world = addPi(await startWorld({ env: { ANTHROPIC_API_KEY: undefined, GEMINI_API_KEY: undefined } }));
  expect((await check(world)).pi).toMatch(/^true: /);

  world.write('~/.pi/agent/models.json', { providers: {} });
  expect((await check(world)).pi).toMatch(/^false: .*not logged in/);
});

test('a CLI that never opens a session is given up, and named', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const conversation = openAndCheck('Mute', () => new Promise(() => {})).open({});

  const outcome = conversation.turn('Go.', () => {}).catch((error) => error.message);
  await vi.runAllTimersAsync();

  expect(await outcome).toContain('Mute started, but had opened no session');
  expect(conversation.isOpen()).toBe(false);
});
