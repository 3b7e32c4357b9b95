import { symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runs } from '../rig/index.ts';
import { call, play, startWorker } from './helpers.ts';

/** A project with a secrets file in each state that git knows. Those that must stay unseen hold `hunter2`. */
async function startWithSecrets() {
  const files = {
    '.gitignore': '.env\nkeys/\n',
    'app/main.js': '',
    'app/test.pem': 'a fixture\n',
    'edited.env': 'TOKEN=\n',
    'skipped.env': 'TOKEN=\n',
  };
  const crew = await startWorker({ files });
  crew.git('update-index', '--skip-worktree', 'skipped.env');
  for (const path of ['.env', 'keys/live.pem', 'app/.env.local', 'edited.env', 'skipped.env']) {
    crew.write(path, 'TOKEN=hunter2\n');
  }
  return crew;
}

const seenByModel = (crew) => JSON.stringify(crew.model.requests.map(({ results }) => results));

test.each([
  ['a reader', {}],
  ['a writer', { writable: true }],
  ['a writer in a private copy', { worktree: true }],
])('the commands of %s see no secret that is not committed', async (_, task) => {
  const crew = await startWithSecrets();
  const moves = [
    runs('cat edited.env'),
    runs('cat app/.env.local app/test.pem'),
    runs(`grep -r TOKEN . ${crew.project}; git diff; echo x > edited.env; rm app/.env.local`),
  ];
  const { reply, results } = await play(crew, moves, task);

  expect(results[0]).toBe('Exit code 0.\nTOKEN=\n');
  expect(results[1]).toMatch(/# Hidden: .*`files`.\na fixture/);
  expect(seenByModel(crew)).not.toContain('hunter2');
  expect(reply.text).not.toMatch(/changed: (?!nothing)/);
  expect(['edited.env', 'app/.env.local'].map(crew.read)).toEqual(Array(2).fill('TOKEN=hunter2\n'));
});

test('secrets files above the working directory, in `directories` and behind a link are hidden too', async () => {
  const crew = await startWithSecrets();
  crew.write('../library/.env', 'TOKEN=hunter2\n');
  crew.write('app/local-settings', 'TOKEN=hunter2\n');
  symlinkSync('local-settings', crew.path('app/.env'));
  const moves = [runs('cat ../.env ../../library/.env .env'), call('read_file', { path: '.env' })];
  const { results } = await play(crew, moves, { working_directory: 'app', directories: ['../../library'] });
  expect(results[0].match(/# Hidden/g)).toHaveLength(3);
  expect(seenByModel(crew)).not.toContain('hunter2');
});

test('the worker and its verify see the secrets file that the task names, and no other', async () => {
  const crew = await startWithSecrets();
  const moves = [runs('cat edited.env'), call('edit_file', { path: 'edited.env', old_text: '2', new_text: '3' })];
  const task = {
    files: ['edited.env'],
    owns: ['edited.env'],
    verify: 'grep -q hunter3 edited.env && ! grep -q hunter2 app/.env.local',
  };
  const { reply, results } = await play(crew, moves, task);
  expect(results).toEqual(['Exit code 0.\nTOKEN=hunter2\n', 'Edited edited.env.']);
  expect(reply.text).toMatch(/changed: edited.env \(.*\)\nverify: passed/);
  expect(crew.read('edited.env')).toBe('TOKEN=hunter3\n');
});

test("commands do not see the variable that holds a vendor profile's key", async () => {
  const crew = await startWorker({ env: { GATEWAY: 'hunter2', REGION: 'north' } });
  crew.configure({
    providers: { gpu: { baseUrl: crew.model.url } },
    workers: {
      coder: { provider: 'gpu' },
      other: { agent: 'claude', env: { ANTHROPIC_AUTH_TOKEN: '$GATEWAY', CLOUD_ML_REGION: '$REGION' } },
    },
  });
  expect((await play(crew, [runs('echo "$GATEWAY/$REGION"')])).results).toEqual(['Exit code 0.\n/north\n']);
});
