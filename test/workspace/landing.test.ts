import { statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { applyWork, diffWork, hasUnlandedWork, undoWork } from '../../src/workspace/stored-work.ts';
import { picture, startProject, summary, tenLines } from './project.ts';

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

  const undone = await undoWork(job.id, job.work());
  expect(project.picture()).toEqual(before);
  expect(hasUnlandedWork(undone.work)).toBe(true);
  await applyWork(job.id, undone.work);
  expect(project.picture()).toEqual(after);
});

test('a clash writes nothing, and the work can be applied once it is gone', async () => {
  const project = await startProject({ files });
  const job = await project.job('sed -i s/a/job/ a.txt; echo new > new.txt');
  project.sh('sed -i s/a/user/ a.txt');
  const before = project.picture();
  expect(await job.land()).toEqual({ status: 'conflict', paths: ['a.txt'] });
  await job.close();
  await expect(applyWork(job.id, job.work())).rejects.toMatchObject({ code: 'conflict' });
  expect(project.picture()).toEqual(before);

  project.sh('sed -i "s/user/a/; s/^j$/user/" a.txt');
  await applyWork(job.id, job.work());
  expect(project.read('a.txt')).toBe(tenLines.replace('j', 'user').replace('a', 'job'));
});

test('a moved project is checked again, merged, and the agent can go on there', async () => {
  const project = await startProject({ files });
  const job = await project.job('sed -i s/a/A/ a.txt; echo new > new.txt');
  project.sh('sed -i s/j/J/ a.txt; rm b.txt');
  let seen;
  const failing = async () => {
    seen = await job.withoutLeftovers(async () =>
      job.sh('git status --short; tr -d "\\n" < a.txt; ls; echo junk > report.xml'),
    );
    return false;
  };
  expect(await job.land(failing)).toEqual({ status: 'recheck_failed' });
  expect(seen).toBe(' M a.txt\n?? new.txt\nAbcdefghiJa.txt\nnew.txt\n');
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
  await job.withoutLeftovers(async () => job.sh('echo junk > report.xml; echo junk >> b.txt'));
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
  await undoWork(job.id, job.work());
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
  await undoWork(third.id, third.work());
  expect(project.picture()).toEqual({ ...files, 'a.txt': tenLines.replace('j', 'J'), 'user.txt': 'one\n' });
  project.write('~/job.patch', patch);
  project.git('apply', '-C1', project.path('~/job.patch'));
  expect(project.read('two')).toBe('2\n3\n');
});

test('a write that fails half way is rolled back', async () => {
  const project = await startProject({ files: { ...files, 'z/file': 'z\n' } });
  const job = await project.job('echo job > a.txt; rm b.txt; echo job > z/file');
  // The name under which a file is written before it is renamed.
  project.write('z/.crewmesh-landing/in-the-way', '');
  const before = project.picture();
  await expect(job.land()).rejects.toThrow();
  expect(project.picture()).toEqual(before);
});
