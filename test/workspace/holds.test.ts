// Work that has passed, but would take something from the user or is not whole, waits for `apply`.
import { expect, test } from 'vitest';
import { applyWork, recoverWork, undoWork } from '../../src/workspace/index.ts';
import { runs, startCrew, steps } from '../rig/index.ts';
import { doing, picture, startProject, summary, tenLines } from './project.ts';

const files = { 'a.txt': tenLines, 'b.txt': 'b\n' };

test("work that took back the user's edits stays ready through follow-ups, until it gives them back", async () => {
  const crew = await startCrew({ files, script: doing('git reset -q --hard; echo job > c.txt') });
  const mine = { ...files, 'a.txt': `${tenLines}mine\n`, new: 'new\n' };
  for (const [path, content] of Object.entries(mine)) crew.write(path, content);
  const first = await crew.call('ask_local', { prompt: 'Go.', writable: true });
  expect(first.text).toMatch(/ready.*of the user's in a.txt, new\./s);
  const followUp = (command) => {
    crew.model.script = doing(command);
    return crew.call('message_job', { job_id: first.id, message: 'Again.' });
  };
  // Neither the user's commit nor another edit brings the lines back.
  crew.git('commit', '-qam', 'mine');
  expect((await followUp('git restore new; sed -i s/a/A/ a.txt')).text).toMatch(/ready.*of the user's in a.txt\./s);
  expect(crew.model.requests.at(-1).texts.join()).toMatch(/a.txt, new\..*git restore/);
  expect(picture(crew.project)).toEqual(mine);
  expect((await followUp('git restore a.txt; sed -i s/a/A/ a.txt')).status).toBe('done');
  expect(picture(crew.project)).toEqual({ ...mine, 'a.txt': mine['a.txt'].replace('a', 'A'), 'c.txt': 'job\n' });

  crew.model.script = steps(runs('git restore --staged .; git clean -fdq; touch job'), 'Done.');
  const tasks = ['one', 'two'].map((id) => ({ id, agent: 'local', prompt: 'Go.', writable: true }));
  expect((await crew.call('ask_batch', { tasks, best: true, verify: 'true' })).status).toBe('ready');
  expect([crew.read('new'), crew.exists('job')]).toEqual(['new\n', false]);
});

test("git's ways of taking the user's work are told from the job's own edits", async () => {
  const project = await startProject({ files });
  project.sh(`git init -q ../lib; cd ../lib; echo 1 > x; git add .; git commit -qm lib; cd ../project
    git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm sub
    echo mine | tee -a a.txt lib/x; echo new > new`);
  for (const [script, taken] of [
    ['git rm -q --cached new; git clean -fdq', 'new'],
    ['git restore --source=HEAD a.txt new', 'a.txt, new'],
    ['git checkout -q HEAD -- a.txt; sed -i s/a/A/ a.txt; git commit -qam job', 'a.txt'],
    ['git -C lib stash -q', 'lib/x'],
    ['git checkout -qb job; git commit -qm job new; git checkout -q -', 'new'],
    ['git restore b.txt; git stash -q; git stash pop -q; git checkout -qb job; git rm -qf new; git commit -qam job'],
    ['sed -i s/mine/job/ a.txt; mv new moved; git add -A; git rm -q b.txt'],
    ['git stash -q; git stash pop -q; echo job >> a.txt; git restore b.txt'],
    ['sed -i /mine/d a.txt; rm new; git status'],
  ]) {
    const job = await project.job(script);
    expect(job.reasonToHold(), script).toEqual(taken && expect.stringContaining(`in ${taken}.`));
    await job.close();
  }

  // Before the first commit, and with a server that died before it could measure.
  project.sh('git init -q ../fresh; echo mine > ../fresh/file');
  const folder = project.path('../fresh');
  const crashed = await project.job('', { folder });
  crashed.sh('git reset -q --hard');
  const next = await project.job('', { folder, earlier: (await recoverWork(crashed.work())).work });
  expect(await next.land()).toEqual({ status: 'held', reason: expect.stringContaining('in file.') });
});

test('a change to a large untracked file is verified, lands and is undone', async () => {
  const project = await startProject({ files });
  project.sh('truncate -s 101M data');
  const [reader, cleaner, late] = [await project.job(), await project.job('git clean -fq'), await project.job()];
  expect([reader.changes, summary(cleaner.changes)]).toEqual([[], ['deleted data']]);
  expect(await cleaner.verify('ls')).toBe('a.txt\nb.txt\n');
  expect(cleaner.reasonToHold()).toContain('in data.');
  reader.sh('echo job > data');
  expect(summary(await reader.measure())).toEqual(['modified data']);
  expect(await reader.verify('cat data')).toBe('job\n');
  expect([await reader.land(), project.read('data')]).toEqual([{ status: 'landed' }, 'job\n']);

  late.sh('echo late > data');
  await late.measure();
  expect(await late.land()).toEqual({ status: 'conflict', paths: ['data'] });
  await undoWork(reader.work());
  expect(project.sh('stat -c %s data')).toBe(`${101 * 2 ** 20}\n`);
});

test('what installers do of their own accord holds no work', async () => {
  const site = '.venv/lib/python3/site-packages';
  const project = await startProject({
    files: {
      'package.json': {},
      'app/package.json': {},
      'requirements.txt': '-r deps/a.txt\n',
      'deps/a.txt': '-r b.txt\n',
      'deps/b.txt': 'included\n',
      '.gitignore': '.venv\nnode_modules\n',
    },
  });
  for (let at = 0; at < 50; at++) project.write(`node_modules/old/${at}.js`, '');
  project.write('node_modules/old/package.json', { peerDependencies: { peer: '1' } });
  project.write(
    `${site}/kept-1.dist-info/METADATA`,
    'Requires-Dist: kept[a]; extra == "b"\nRequires-Dist: stray; extra == "a"',
  );
  project.sh(`touch .venv/pyvenv.cfg; cd ${site}; mkdir gone-1.dist-info; touch shared.py
    echo shared.py,, | tee gone-1.dist-info/RECORD > kept-1.dist-info/RECORD`);
  const job = await project.job();
  await job.inside(`mkdir -p node_modules/peer node_modules/hoisted app/node_modules/new
    echo '{"dependencies":{"new":"1"}}' > app/package.json
    echo '{"dependencies":{"hoisted":"1"}}' > app/node_modules/new/package.json
    printf 'legacy\\ngit+https://example.invalid/repo.git@v1\\n' >> requirements.txt
    cd ${site}; rm -r gone-1.dist-info shared.py
    mkdir included-1.dist-info inner-1.dist-info from_git-1.dist-info legacy-1-py3.egg-info
    echo '{"url": "https://example.invalid/repo.git"}' > from_git-1.dist-info/direct_url.json
    printf 'inner\\n\\n[test]\\nstray\\n' > legacy-1-py3.egg-info/requires.txt
    touch legacy.py; echo ../legacy.py > legacy-1-py3.egg-info/installed-files.txt`);
  await job.measure();
  expect(job.reasonToHold()).toBeUndefined();

  // Only extras that nothing asks for name it.
  await job.inside(`cd ${site}; mkdir stray-1.dist-info; rm legacy.py`);
  await job.measure();
  expect(job.reasonToHold()).toMatch(/do not land: \S+\/legacy\.py\. .* no manifest lists: stray\.$/);
  await job.close();
});

test('work waits if its verify had packages that were edited, not installed', async () => {
  const project = await startProject({ files: { 'package.json': {}, 'requirements.txt': '', '.gitignore': '.venv' } });
  const site = '.venv/lib/python3/site-packages';
  for (let at = 0; at < 50; at++) project.write(`node_modules/@old/dep/${at}.js`, '');
  project.sh(`mkdir -p ${site}/old-1.dist-info; echo old.py,, > ${site}/old-1.dist-info/RECORD
    touch -d @1000 node_modules/@old/dep/* node_modules/@old/dep/package.json node_modules/.package-lock.json
    touch -d @1000 .venv/pyvenv.cfg ${site}/old.py ${site}/*/RECORD`);
  const install = `mkdir node_modules/new ${site}/new-1.dist-info; echo new.py,, > ${site}/new-1.dist-info/RECORD
    touch -d @3000 node_modules/new/package.json node_modules/new/0.js ${site}/new.py
    touch -d @4000 node_modules/.package-lock.json ${site}/new-1.dist-info/RECORD
    mkdir node_modules/.cache ${site}/__pycache__; touch node_modules/.cache/x ${site}/__pycache__/old.pyc
    echo '{"dependencies":{"new":"1"}}' > package.json; echo new > requirements.txt`;
  const job = await project.job();
  await job.inside(install);
  await job.measure();
  expect(job.reasonToHold()).toBeUndefined();

  // An old package was edited before the install, and a new one after it.
  await job.inside(`touch -d @2000 node_modules/@old/dep/0.js ${site}/old.py; touch node_modules/new/0.js`);
  await job.measure();
  const edited = `${site}/old.py, node_modules/@old/dep/0.js, node_modules/new/0.js.`;
  expect(await job.land()).toEqual({ status: 'held', reason: expect.stringContaining(edited) });
  await job.close();
  const next = await project.job('echo {} > package.json; : > requirements.txt; touch job', { earlier: job.work() });
  expect(next.reasonToHold()).toContain(edited);
  await next.close();
  await applyWork(next.work());
  expect(project.exists('job')).toBe(true);
});
