import { readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { copiesFolder } from '../../src/system/locations.ts';
import { SnapshotStore } from '../../src/workspace/snapshots/store.ts';
import { applyWork, forgetWork, tidyCopies } from '../../src/workspace/stored-work.ts';
import { picture, startProject, summary } from './project.ts';

test.each([
  ['a subfolder', 'mkdir -p sub/in; echo 1 > sub/in/x', 'sub/in'],
  ['an empty subfolder', 'mkdir sub', 'sub'],
  ['a folder that its repo ignores', 'echo sub > .gitignore; mkdir sub; echo 1 > sub/x', 'sub'],
  ['a repo with no commit', 'git init -q ../new; echo 1 > ../new/x', '../new'],
  ['an empty folder that is no repo', 'mkdir ../new', '../new'],
  ['a linked worktree', 'git worktree add -q ../linked', '../linked'],
  ['a path with spaces and Korean', 'mkdir "../내 프로젝트"; echo 1 > "../내 프로젝트/x"', '../내 프로젝트'],
])('a job works in %s', async (_, setUp, path) => {
  const project = await startProject();
  project.sh(setUp);
  const folder = project.path(path);
  const before = picture(folder);
  const job = await project.job('echo 1 > "새 파일"; git status --short -z -uall', { folder });
  expect(job.output).toMatch(/^\?\? [^\0]*새 파일\0$/);
  expect(summary(job.changes)).toEqual(['added 새 파일']);
  expect(picture(folder)).toEqual(before);
  expect(job.toCopy(`See ${folder}/x.`)).toBe(`See ${job.folder}/x.`);
  expect(job.toProject(`Done in ${job.folder}.`)).toBe(`Done in ${folder}.`);
  await job.land();
  expect(picture(folder)).toEqual({ ...before, '새 파일': '1\n' });
});

test('a copy holds what the user sees, by the rules of the moment', async () => {
  const project = await startProject({ files: { 'a.txt': 'a\n', '.gitignore': '*.log\nbuild\n' } });
  project.write('~/.config/git/ignore', 'global\n');
  project.sh(`echo local >> .git/info/exclude; touch local global x.log kept.log later; git add -f kept.log
    git update-index --assume-unchanged a.txt; echo edited > a.txt; mkfifo pipe; truncate -s 101M huge
    git init -q fresh; touch fresh/f; git init -q bare; git clone -q . nested; mkdir build; touch build/a.json build/b`);
  const first = await project.landed('cat a.txt; find . -type f ! -path "./.git/*" | sort | xargs');
  expect(first.output).toBe(
    'edited\n./.gitignore ./a.txt ./fresh/f ./kept.log ./later ./nested/.gitignore ./nested/a.txt\n',
  );
  project.sh('echo later >> .gitignore');
  const second = await project.landed('echo * build/*; echo job > x.log', { copyIgnored: ['x.log', 'build/*.json'] });
  expect(second.output).toBe('a.txt build fresh kept.log nested x.log build/a.json\n');
  expect([second.changes, project.read('x.log')]).toEqual([[], '']);
});

test('a reused copy has nothing of the last job, and follows the dependencies', async () => {
  const project = await startProject({ files: { 'a.txt': 'a\n', 'app/b.txt': 'b\n', '.gitignore': 'out\n' } });
  for (const name of ['one', 'two', 'same']) project.write(`app/node_modules/${name}/index.js`, 'user\n');
  const inode = 'stat -c %i%z app/node_modules/same/index.js';
  const first = await project.job(`${inode}; git commit -qam x --allow-empty; rm a.txt; mkdir out empty; touch out/x new
    cd app/node_modules; echo job > one/index.js; mkdir three; touch three/index.js`);
  await first.close();
  expect(project.read('app/node_modules/one/index.js')).toBe('user\n');
  project.write('app/node_modules/two/index.js', 'newer\n');

  const second = await project.job(`${inode}; git status --short`);
  expect(second.output).toBe(first.output);
  expect(picture(second.folder)).toEqual(project.picture());
  expect(second.sh('ls')).toBe('a.txt\napp\n');
});

test('a symlink left in place of the dependencies is not followed by the next job', async () => {
  const project = await startProject();
  project.write('node_modules/dep/index.js', 'dep\n');
  project.write('~/outside/kept', 'kept\n');
  await project.landed(`rm -r node_modules; ln -s ${project.path('~/outside')} node_modules`);
  expect((await project.job('cat node_modules/dep/index.js')).output).toBe('dep\n');
  expect(picture(project.path('~/outside'))).toEqual({ kept: 'kept\n' });
});

test('tidying deletes surplus copies and forgotten snapshots, and spares kept work', async () => {
  const project = await startProject();
  const jobs = await Promise.all([...'012345'].map((name) => project.job(`echo work ${name} > file`)));
  const [kept, forgotten, running] = jobs;
  await Promise.all(jobs.filter((job) => job !== running).map((job) => job.close()));
  await forgetWork(forgotten.id, forgotten.work());
  const store = new SnapshotStore(project.project);
  const isStored = (job) => store.git(['cat-file', '-e', job.work().runs[0].after]).then(Boolean, () => false);
  utimesSync(store.path('HEAD'), 0, 0);

  await tidyCopies();
  expect(readdirSync(join(copiesFolder(), store.key))).toHaveLength(5);
  expect([running.sh('cat file'), await isStored(forgotten)]).toEqual(['work 2\n', true]);
  await running.close();
  await tidyCopies();
  expect(await isStored(forgotten)).toBe(false);

  project.sh('git gc -q --prune=now; rm -rf .git');
  await applyWork(kept.id, kept.work());
  expect(project.read('file')).toBe('work 0\n');
  expect((await project.job('cat file')).output).toBe('work 0\n');
});
