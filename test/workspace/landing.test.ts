import fs, { statSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { expect, onTestFinished, test } from 'vitest';
import { applyWork, diffWork, hasUnlandedWork, undoWork, unnamedSettings } from '../../src/workspace/index.ts';
import { picture, rights, startProject, summary, tenLines } from './project.ts';

const files = { 'a.txt': tenLines, 'b.txt': 'b\n', '.gitignore': '.env\nbuild/\n' };

test.each([true, false])('every kind of change is written, undone and applied again (copy: %s)', async (isolated) => {
  const project = await startProject({
    files: { ...files, 'run.sh': 'x\n', file: 'f\n', 'folder/in': 'i\n', 'old/name': tenLines, 'linked/x': 'x\n' },
  });
  project.sh(`printf '* text=auto\\n' > .gitattributes; printf 'one\\r\\n' > crlf; chmod 600 b.txt`);
  const before = project.picture();
  const job = await project.job(
    `printf '\\0\\377' > blob; chmod +x run.sh; ln -s a.txt link; mv old/name '새 이름'; echo more >> b.txt
     rm file; mkdir file; echo 1 > file/in; rm -r folder; echo 2 > folder; rm -r linked; ln -s file linked
     printf 'two\\r\\n' >> crlf; echo 3 > ':odd*'`,
    { isolated },
  );
  const after = picture(job.folder);
  expect(job.changes).toContainEqual({ path: 'blob', kind: 'added' });
  expect(job.changes).toContainEqual({ path: 'crlf', kind: 'modified', added: 1, removed: 0 });
  expect(await job.land()).toEqual({ status: 'landed' });
  await job.close();
  expect(project.picture()).toEqual(after);
  expect(statSync(project.path('b.txt')).mode & 0o777).toBe(0o600);

  const undone = await undoWork(job.work());
  expect(project.picture()).toEqual(before);
  expect(hasUnlandedWork(undone.work)).toBe(true);
  await applyWork(undone.work);
  expect(project.picture()).toEqual(after);
});

test('a clash writes nothing, and the work can be applied once it is gone', async () => {
  const project = await startProject({ files });
  const job = await project.job('sed -i s/a/job/ a.txt; echo new > new.txt');
  project.sh('sed -i s/a/user/ a.txt');
  const before = project.picture();
  expect(await job.land()).toEqual({ status: 'conflict', paths: ['a.txt'] });
  await job.close();
  await expect(applyWork(job.work())).rejects.toMatchObject({ code: 'conflict' });
  expect(project.picture()).toEqual(before);

  project.sh('sed -i "s/user/a/; s/^j$/user/" a.txt');
  await applyWork(job.work());
  expect(project.read('a.txt')).toBe(tenLines.replace('j', 'user').replace('a', 'job'));
});

test('a moved project is checked again, merged, and the agent can go on there', async () => {
  const project = await startProject({ files });
  const job = await project.job('sed -i s/a/A/ a.txt; echo new > new.txt');
  project.sh('sed -i s/j/J/ a.txt; rm b.txt');
  let seen;
  const failing = async (merged) => {
    seen = await project.within(merged, 'git status --short; tr -d "\\n" < a.txt; ls; echo junk > report.xml');
    return false;
  };
  expect(await job.land(failing)).toEqual({ status: 'recheck_failed' });
  expect(seen).toBe(' M a.txt\n D b.txt\n?? new.txt\nAbcdefghiJa.txt\nnew.txt\n');
  expect(job.sh('git diff --name-only; tr -d "\\n" < a.txt')).toBe('a.txt\nAbcdefghiJ');
  expect(project.exists('new.txt')).toBe(false);

  job.sh('echo fixed > new.txt');
  expect(summary(await job.measure())).toEqual(['modified a.txt', 'added new.txt']);
  expect(await job.land(failing)).toEqual({ status: 'landed' });
  expect(project.read('new.txt')).toBe('fixed\n');
});

test('eight jobs at once all land, each checked at most once more', async () => {
  const project = await startProject({ files });
  const jobs = await Promise.all([...'01234567'].map((name) => project.job(`echo ${name} > ${name}`)));
  let rechecks = 0;
  await Promise.all(jobs.map((job) => job.land(async () => ++rechecks > 0)));
  expect(project.sh('cat [0-7] | tr -d "\\n"')).toBe('01234567');
  expect(rechecks).toBe(7);
});

test.each([true, false])('what verify leaves behind is no change (copy: %s)', async (isolated) => {
  const project = await startProject({ files });
  const job = await project.job('echo 1 > new.txt; mkdir __pycache__ .aidocs; touch __pycache__/x .aidocs/y', {
    isolated,
  });
  await job.verify('echo junk > report.xml; echo junk >> b.txt');
  job.sh('echo 2 > later.txt');
  expect(summary(await job.measure())).toEqual(['added later.txt', 'added new.txt']);
  await job.land();
  expect(project.exists('report.xml')).toBe(!isolated);
});

test('ignored files are not copied, landed or overwritten, even if the job stops ignoring them', async () => {
  const project = await startProject({ files: { ...files, 'lib/code': 'x\n' } });
  project.sh('echo secret > .env; echo mine > lib/.env');
  const job = await project.landed('ls -A lib; : > .gitignore; echo job > .env; mkdir build; echo 1 > build/out');
  expect(job.output).toBe('code\n');
  expect(summary(job.changes)).toEqual(['modified .gitignore']);
  expect([project.read('.env'), project.exists('build')]).toEqual(['secret\n', false]);

  project.write('.gitignore', files['.gitignore']);
  const swap = await project.job('rm -r lib; echo file > lib');
  expect(await swap.land()).toEqual({ status: 'conflict', paths: ['lib'] });
  expect(project.read('lib/.env')).toBe('mine\n');
});

test('undoing a job that stopped ignoring a file does not delete that file', async () => {
  const project = await startProject({ files });
  project.write('.env', 'secret\n');
  const job = await project.landed('echo b.txt > .gitignore', { isolated: false });
  expect(summary(job.changes)).toEqual(['modified .gitignore']);
  await undoWork(job.work());
  expect(project.picture()).toEqual({ ...files, '.env': 'secret\n' });
});

test('a landing never writes through a symlink', async () => {
  const project = await startProject({ files });
  project.write('~/outside/kept', 'kept\n');
  const job = await project.job('mkdir out; echo job > out/kept');
  await project.landed(`ln -s ${project.path('~/outside')} out`);
  expect(await job.land()).toMatchObject({ status: 'conflict' });
  await project.landed('rm out; mkdir out; echo job > out/kept');
  expect(picture(project.path('~/outside'))).toEqual({ kept: 'kept\n' });
  expect(project.read('out/kept')).toBe('job\n');
});

test('a follow-up has the same path, carries unlanded work, and undo takes back every run', async () => {
  const project = await startProject({ files });
  const first = await project.job('sed -i s/a/A/ a.txt');
  await first.close();
  project.write('user.txt', 'one\n');
  const second = await project.landed('head -1 a.txt; cat user.txt; echo 2 > two', { earlier: first.work() });
  expect([second.folder, second.output]).toEqual([first.folder, 'A\none\n']);
  project.sh('sed -i s/j/J/ a.txt');
  const third = await project.landed('tail -1 a.txt; echo 3 >> two', { earlier: second.work() });
  expect([third.output, ...summary(third.changes)]).toEqual(['J\n', 'modified two']);

  const patch = await diffWork(third.work());
  await undoWork(third.work());
  expect(project.picture()).toEqual({ ...files, 'a.txt': tenLines.replace('j', 'J'), 'user.txt': 'one\n' });
  project.write('~/job.patch', patch);
  project.git('apply', '-C1', project.path('~/job.patch'));
  expect(project.read('two')).toBe('2\n3\n');
});

/** Lets `meanwhile` happen just before, or just after, a landing puts the file `name` in its place. */
function around(name, when, meanwhile) {
  const { renameSync } = fs;
  const restore = () => {
    fs.renameSync = renameSync;
    syncBuiltinESMExports();
  };
  fs.renameSync = (from, to) => {
    if (!to.endsWith(`/project/${name}`) || !from.includes('.crewmesh-landing')) return renameSync(from, to);
    restore();
    if (when === 'after') renameSync(from, to);
    meanwhile();
    if (when === 'before') renameSync(from, to);
  };
  syncBuiltinESMExports();
  onTestFinished(restore);
}

test('a write that fails half way is rolled back', async () => {
  const project = await startProject({ files: { ...files, 'z/file': 'z\n' } });
  const job = await project.job('echo job > a.txt; rm b.txt; echo job > z/file');
  const before = project.picture();
  around('z/file', 'before', () => fs.readFileSync('/no/such/file'));
  await expect(job.land()).rejects.toThrow('ENOENT');
  expect(project.picture()).toEqual(before);
});

test('files that are saved during a landing are merged, or else nothing is written', async () => {
  const project = await startProject({ files: { 'a.txt': tenLines, 'b.txt': tenLines } });
  const job = await project.job('sed -i s/a/job/ a.txt b.txt');
  around('a.txt', 'after', () => project.sh('sed -i s/job/JOB/ a.txt; sed -i s/^j$/user/ b.txt'));
  expect(await job.land()).toEqual({ status: 'landed' });
  const merged = { 'a.txt': tenLines.replace('a', 'JOB'), 'b.txt': tenLines.replace('j', 'user').replace('a', 'job') };
  expect(project.picture()).toEqual(merged);

  const second = await project.job('sed -i s/^e$/job/ a.txt b.txt');
  around('a.txt', 'after', () => project.sh('sed -i s/^e$/user/ b.txt'));
  expect(await second.land()).toEqual({ status: 'conflict', paths: ['b.txt'] });
  expect(project.picture()).toEqual({ ...merged, 'b.txt': merged['b.txt'].replace('e', 'user') });
});

test('work that the user discards with git can be applied again, and no undo loses any of it', async () => {
  const project = await startProject({ files });
  const job = await project.landed('echo job > a.txt; echo job > b.txt');
  const [landed, patch] = [project.picture(), await diffWork(job.work())];
  for (const discard of ['git checkout -q .', 'git checkout -q a.txt']) {
    project.sh(discard);
    await applyWork(job.work());
    expect(project.picture()).toEqual(landed);
    project.sh(discard);
    await undoWork(job.work());
    expect([project.picture(), await diffWork(job.work())]).toEqual([files, patch]);
    await applyWork(job.work());
    expect(project.picture()).toEqual(landed);
  }
});

test('work waits when the user has gone elsewhere in git, or the project never stands still', async () => {
  const project = await startProject({ files });
  project.sh(
    'git checkout -qb other; echo other > b.txt; git commit -qam other; git checkout -q main; git branch twin',
  );
  let count = 0;
  async function outcome(meanwhile, recheck) {
    const job = await project.job(`echo job > new${++count}`);
    project.sh(meanwhile);
    const { status, reason } = await job.land(recheck);
    await job.close();
    expect([project.exists(`new${count}`), hasUnlandedWork(job.work())]).toEqual([
      status === 'landed',
      status === 'held',
    ]);
    project.sh('git merge --abort 2>&1 || git rebase --abort 2>&1 || :; git checkout -qf main');
    return reason ?? status;
  }
  expect(await outcome('git commit -qm more --allow-empty')).toBe('landed');
  expect(await outcome('git checkout -qb fresh; git commit -qm more --allow-empty')).toBe('landed');
  expect(await outcome('git checkout -q other; git checkout -q main')).toBe('landed');
  expect(await outcome('git checkout -q other')).toContain('from main to other');
  expect(await outcome('git checkout -q twin')).toContain('from main to twin');
  expect(await outcome('git checkout -q --detach HEAD~')).toMatch(/from main to \w{7} /);
  expect(
    await outcome('git checkout -qb merged; git merge -q other; git branch -q cut; git checkout -q cut'),
  ).toContain('to cut');
  expect(await outcome('git merge -q --no-commit --no-ff other 2>&1')).toContain('middle of a merge');
  expect(await outcome('git rebase -q -x false other 2>&1 || :')).toContain('middle of a rebase');
  const moving = async () => project.sh('echo more >> a.txt') === '';
  expect(await outcome('echo more >> a.txt', moving)).toContain('kept changing');
});

test('applying checks the work again only if the project has moved', async () => {
  const project = await startProject({ files });
  const [first, second] = [await project.job('echo 1 > one'), await project.job('echo 2 > two')];
  await Promise.all([first.close(), second.close()]);
  const recheck = (merged) => project.within(merged, '! ls one two').then(Boolean, () => false);
  await applyWork(first.work(), { check: { recheck: () => Promise.reject(), showing: rights() } });
  await expect(applyWork(second.work(), { check: { recheck, showing: rights() } })).rejects.toThrow('fails verify');
  expect(project.picture()).toEqual({ ...files, one: '1\n' });
});

test('ignored paths land where `owns` names them, and can be undone', async () => {
  const ignored = { 'dist/old.js': 'old\n', 'dist/gone.js': 'x', 'src/a.gen.js': 'old\n', 'out/kept.js': 'old\n' };
  const project = await startProject({
    files: { 'src/a.js': '', '.gitignore': 'dist\nout/\n*.log\n*.gen.js\n.env.local\n' },
  });
  for (const [path, content] of Object.entries(ignored)) project.write(path, content);
  const before = project.picture();
  const job = await project.job('', { showing: { owns: ['dist', 'src', 'src/*.gen.js', 'out/new.js', '.env.local'] } });
  await job.inside(
    'rm dist/gone.js; echo new | tee dist/old.js dist/new.js src/a.gen.js src/x.log out/new.js out/kept.js .env.local',
  );
  expect(summary(await job.measure())).toEqual([
    ...['added .env.local', 'deleted dist/gone.js', 'added dist/new.js', 'modified dist/old.js'],
    ...['added out/new.js', 'modified src/a.gen.js'],
  ]);
  expect(await job.verify('cat dist/* out/*; ls src')).toBe('new\nnew\nold\nnew\na.gen.js\na.js\n');
  expect(await job.land(() => Promise.reject())).toEqual({ status: 'landed' });
  await job.close();
  expect([project.read('dist/new.js'), project.read('out/kept.js'), project.exists('src/x.log')]).toEqual([
    'new\n',
    'old\n',
    false,
  ]);
  await undoWork(job.work());
  expect(project.picture()).toEqual(before);
});

test('a large file is in the copy, lands and is undone', async () => {
  const project = await startProject({ files });
  const job = await project.landed('truncate -s 101M new');
  const next = await project.job('stat -c %s new');
  expect(next.output).toBe(`${101 * 2 ** 20}\n`);
  await undoWork(job.work());
  expect(project.exists('new')).toBe(false);
});

test.each(['git reset -q --hard', 'git stash -q', 'git restore -SW .'])(
  "work waits if its `%s` took the user's uncommitted work",
  async (command) => {
    const project = await startProject({ files });
    project.sh('echo mine | tee b.txt untracked');
    const job = await project.job();
    await job.inside(`${command}; echo job > a.txt`);
    await job.measure();
    expect(await job.land()).toEqual({ status: 'held', reason: expect.stringContaining('in b.txt, untracked.') });
    await job.putBack(['b.txt', 'untracked']);
    expect(await job.land()).toEqual({ status: 'landed' });
    expect(project.picture()).toEqual({ ...files, 'a.txt': 'job\n', 'b.txt': 'mine\n', untracked: 'mine\n' });
  },
);

test("work waits if its git took the user's edit to a file with CRLF, and not for its own use of stash", async () => {
  const project = await startProject({ files: { ...files, '.gitattributes': '*.bat eol=crlf\n', 'x.bat': 'x\r\n' } });
  project.sh("printf 'mine\\r\\n' >> x.bat; echo mine > old");
  const [careless, careful] = [await project.job(), await project.job()];
  await careless.inside('git checkout HEAD -- .');
  await careful.inside('git stash -q; git stash pop -q; mv old new; echo job >> x.bat; git status');
  await Promise.all([careless.measure(), careful.measure()]);
  expect(await careless.land()).toEqual({ status: 'held', reason: expect.stringContaining('in x.bat.') });
  await careless.measure();
  expect(careless.caveats()).toEqual([expect.stringContaining('in x.bat.')]);
  expect(await careful.land()).toEqual({ status: 'landed' });
});

test('work lands when the user has committed, amended or pulled on the same branch', async () => {
  const project = await startProject({ files });
  project.sh('git clone -q . ../up; git -C ../up commit -qm theirs --allow-empty; echo mine >> b.txt');
  for (const meanwhile of [
    'git commit -qam mine',
    'git commit -qa --amend -m more',
    'git pull -qr --autostash ../up',
  ]) {
    const job = await project.job('echo job >> a.txt');
    project.sh(meanwhile);
    expect(await job.land(), meanwhile).toEqual({ status: 'landed' });
    await job.close();
  }
});

test("a script that the user's git would run counts as a settings file", async () => {
  const scripts = ['tools/hooks/pre-push', 'tools/linked', 'tools/strip.py'];
  const project = await startProject({ files: Object.fromEntries(scripts.map((path) => [path, ''])) });
  project.sh(`git config core.hooksPath tools/hooks; git config filter.strip.clean 'python3 tools/strip.py %f'
    mkdir -p .git/hooks; ln -s ../../tools/linked .git/hooks/pre-commit`);
  const changed = [...scripts, 'tools/hooks/new', 'tools/other.py'];
  expect(unnamedSettings(project.project, changed, ['tools'])).toEqual([...scripts, 'tools/hooks/new']);
  expect(unnamedSettings(project.project, changed, ['tools/hooks', 'tools/strip.py'])).toEqual(['tools/linked']);
});

test("a job may settle the user's merge conflict with the last commit's side", async () => {
  const project = await startProject({ files });
  project.sh(`git checkout -qb topic; echo topic > b.txt; git commit -qam topic
    git checkout -q main; echo main > b.txt; git commit -qam main; ! git merge -q topic`);
  const job = await project.job();
  await job.inside('git checkout -q --ours b.txt; git add b.txt');
  await job.measure();
  expect([await job.land(), project.read('b.txt')]).toEqual([{ status: 'landed' }, 'main\n']);
});
