import { expect, test } from 'vitest';
import { readDiff } from '../../src/workspace/git-diff.ts';
import { startMachine } from '../sandbox/machine.ts';

const added = ({ text }) => text.match(/^\+\w+/gm);

test('each form gives what git gives, without secrets, and nothing of the repo runs unconfined', async () => {
  const machine = startMachine({ files: { 'a.txt': 'a\n', 'b.txt': 'b\n', 'same.txt': 's\n', '.env': 'A=1\n' } });
  machine.user(`git branch topic; echo main > main.txt; git add .; git commit -qm main; git checkout -q topic
    echo committed > a.txt; git commit -qam a; echo staged > b.txt; echo hush > staged.pem; git add .; echo edited > b.txt
    echo new > '새 [1].txt'; for name in .env .envrc prod.env id_rsa; do echo hush >> $name; done; git init -q nested`);
  const same = {
    'main...topic': 'main...topic',
    'main..topic': 'main..topic',
    'main..': 'main..',
    staged: '--cached b.txt',
  };
  const ofGit = Object.values(same).map((range) => machine.user(`git diff ${range}`));
  const [start, topic] = machine.user('git rev-parse topic~ topic').split('\n');
  machine.user(`touch -d yesterday same.txt; echo '* filter=mark diff=mark' > .git/info/attributes
    for key in filter.mark.clean diff.mark.textconv diff.external core.fsmonitor; do git config $key 'touch ran; cat'; done`);
  const state = () => machine.user('find . -type f -exec cksum {} + | sort');
  const before = state();

  const diff = await readDiff(machine.project, 'main');
  const others = await Promise.all(Object.keys(same).map((ref) => readDiff(machine.project, ref)));

  expect(added(diff)).toEqual(['+committed', '+edited', '+new']);
  expect(diff.text).toContain('새 [1].txt');
  expect(diff.text).not.toMatch(/main\.txt|same\.txt/);
  expect(diff.leftOut.sort()).toEqual(['.env', '.envrc', 'id_rsa', 'nested/', 'prod.env', 'staged.pem']);
  expect(diff).toMatchObject({ base: start, head: 'worktree' });
  expect(others.map(({ text }) => text)).toEqual(ofGit);
  expect([others[0], others[3]]).toMatchObject([
    { base: start, head: topic },
    { base: topic, head: 'staged', leftOut: ['staged.pem'] },
  ]);
  expect(state()).toBe(before);
});

test('a file that passes through a filter is compared as git compares it', async () => {
  const machine = startMachine({ files: { '.gitattributes': '*.up filter=upper\n' } });
  machine.user(`git config filter.upper.clean 'tr a-z A-Z'; echo one > a.up; echo two > b.up; git add .; git commit -qm a
    touch -d yesterday a.up; echo three > b.up`);

  expect((await readDiff(machine.project, 'HEAD')).text).toBe(machine.user('git diff HEAD'));
});

test('a repo with no commit has a diff, and a bad or empty one is refused', async () => {
  const machine = startMachine({ files: { 'a.txt': 'first\n' }, commit: false });

  expect(added(await readDiff(machine.project, 'HEAD'))).toEqual(['+first']);
  machine.user('git add .');
  expect(added(await readDiff(machine.project, 'staged'))).toEqual(['+first']);

  machine.user('git commit -qm a; touch -d yesterday a.txt; echo hush > .env');
  const refusals = {
    HEAD: /nothing in.*Left out.*\.env/,
    staged: 'nothing in',
    nowhere: 'is no commit',
    'HEAD..--output=x': 'is no commit',
    '--output=x': 'is no commit',
  };
  for (const [ref, message] of Object.entries(refusals))
    await expect(readDiff(machine.project, ref)).rejects.toThrow(message);
});
