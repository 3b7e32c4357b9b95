import { readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { copiesFolder } from '../../src/system/locations.ts';
import {
  applyWork,
  commitVersion,
  diffWork,
  forgetWork,
  prepareCopy,
  projectVersion,
  readChange,
  tidyCopies,
  withCopy,
  withFilesOf,
  workVersion,
} from '../../src/workspace/index.ts';
import { SnapshotStore } from '../../src/workspace/snapshots/store.ts';
import { picture, rights, startProject, summary } from './project.ts';

test.each([
  ['a subfolder', 'mkdir -p sub/in; echo 1 > sub/in/x', 'sub/in'],
  ['an empty subfolder', 'mkdir sub', 'sub'],
  ['a folder that its repo ignores', 'echo sub > .gitignore; mkdir sub; echo 1 > sub/x', 'sub', false],
  ['a repo with no commit', 'git init -q ../new; echo 1 > ../new/x', '../new'],
  ['an empty folder that is no repo', 'mkdir ../new', '../new', false],
  ['a linked worktree', 'git worktree add -q ../linked', '../linked'],
  ['a path with spaces and Korean', 'mkdir "../내 프로젝트"; echo 1 > "../내 프로젝트/x"', '../내 프로젝트', false],
])('a job works in %s', async (_, setUp, path, isRepo = true) => {
  const project = await startProject();
  project.sh(setUp);
  const folder = project.path(path);
  const before = picture(folder);
  const job = await project.job('echo 1 > "새 파일"', { folder });
  expect(await job.inside('pwd; cat "새 파일"')).toBe(`${folder}\n1\n`);
  if (isRepo) expect(await job.inside('git ls-files -z --others --modified')).toBe('새 파일');
  expect(summary(job.changes)).toEqual(['added 새 파일']);
  expect(picture(folder)).toEqual(before);
  await job.land();
  expect(picture(folder)).toEqual({ ...before, '새 파일': '1\n' });
});

test('a copy holds what the user sees, by the rules of the moment', async () => {
  const project = await startProject({ files: { 'a.txt': 'a\n', '.gitignore': '*.log\ndata\n' } });
  project.write('~/.config/git/ignore', 'global\n');
  project.sh(`echo local >> .git/info/exclude; touch local global x.log kept.log later; git add -f kept.log
    git update-index --assume-unchanged a.txt; echo edited > a.txt; mkfifo pipe;
    git init -q fresh; touch fresh/f; git init -q bare; git clone -q . nested; mkdir data; touch data/a.json data/b`);
  const first = await project.landed('cat a.txt; find . -type f ! -path "./.git/*" | sort | xargs');
  expect(first.output).toBe(
    'edited\n./.gitignore ./a.txt ./fresh/f ./kept.log ./later ./nested/.gitignore ./nested/a.txt\n',
  );
  project.sh('echo later >> .gitignore');
  const second = await project.landed('echo * data/*; echo job > x.log', {
    showing: { ignored: ['x.log', 'data/*.json'] },
  });
  expect(second.output).toBe('a.txt data fresh kept.log nested x.log data/a.json\n');
  expect([second.changes, project.read('x.log')]).toEqual([[], '']);
});

test('a reused copy has nothing of the last job, and follows the dependencies', async () => {
  const project = await startProject({ files: { 'a.txt': 'a\n', 'app/b.txt': 'b\n', '.gitignore': 'out\n' } });
  for (const name of ['one', 'two', 'same']) project.write(`app/node_modules/${name}/index.js`, 'user\n');
  const inode = 'stat -c %i%z app/node_modules/same/index.js';
  const first =
    await project.job(`${inode}; git commit -qam x --allow-empty; rm a.txt; mkdir out empty app/.git; touch out/x new
    chmod 400 app/b.txt; chmod 700 app app/node_modules/two
    cd app/node_modules; echo job > one/index.js; mkdir three; touch three/index.js`);
  await first.close();
  expect(project.read('app/node_modules/one/index.js')).toBe('user\n');
  project.write('app/node_modules/two/index.js', 'newer\n');

  const second = await project.job(`${inode}; git status --short -uno`);
  expect(second.output).toBe(first.output);
  expect(picture(second.folder)).toEqual(project.picture());
  const modes = 'stat -c %a app app/b.txt app/node_modules/two';
  expect(second.sh(modes)).toBe(project.sh(modes));
  expect(second.sh('ls; ls -A app; git log --format=%s')).toBe('a.txt\napp\nb.txt\nnode_modules\nStart\n');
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
  const jobs = await Promise.all([...'012345678'].map((name) => project.job(`echo work ${name} > file`)));
  const [kept, forgotten, running] = jobs;
  await Promise.all(jobs.filter((job) => job !== running).map((job) => job.close()));
  await forgetWork(forgotten.work());
  const store = new SnapshotStore(project.project);
  const isStored = (job) => store.git(['cat-file', '-e', job.work().runs[0].after]).then(Boolean, () => false);
  utimesSync(store.path('HEAD'), 0, 0);

  await tidyCopies();
  expect(readdirSync(join(copiesFolder(), store.key))).toHaveLength(7);
  expect([running.sh('cat file'), await isStored(forgotten)]).toEqual(['work 2\n', true]);
  await running.close();
  await tidyCopies();
  expect(await isStored(forgotten)).toBe(false);

  project.sh('git gc -q --prune=now; rm -rf .git');
  await applyWork(kept.work());
  expect(project.read('file')).toBe('work 0\n');
  expect((await project.job('cat file')).output).toBe('work 0\n');
});

/** So many files that they are overlaid, not cloned. */
function install(project, folder = 'node_modules') {
  for (let at = 0; at < 50; at++) project.write(`${folder}/dep/${at}.js`, 'user\n');
}

test.each([
  ['the repo', '', '.'],
  ['a linked worktree', 'git checkout -q --detach; git worktree add -q ../linked topic', '../linked'],
  [
    'a clone that borrows its objects',
    'git clone -qs . ../shared; git -C ../shared branch -q main origin/main',
    '../shared',
  ],
])("in %s, a job's git has the user's history, and takes commits, stashes and restores", async (_, setUp, path) => {
  const project = await startProject({ files: { 'a.txt': 'a\n', 'b.txt': 'b\n', '.env': 'A=1\n' } });
  project.sh(
    `git tag -a v1 -m v1; git checkout -qb topic; echo topic >> a.txt; git commit -qam topic; git gc -q; ${setUp}`,
  );
  const folder = project.path(path);
  project.sh(
    'git remote add up https://me:hunter2@example.invalid/x; echo mine >> b.txt; echo mine > new; echo hunter2 | tee id_rsa >> .env',
    folder,
  );
  const facts = 'git describe; git branch --show-current; git log --format=%s; git diff --stat main -- a.txt';
  const job = await project.job('', { folder });
  expect(await job.inside(facts)).toBe(project.sh(facts, folder));
  expect(await job.inside('git remote -v; git cat-file --batch-all-objects --batch')).not.toContain('hunter2');
  await job.inside(`echo job | tee -a a.txt b.txt new; git restore b.txt new; git clean -fdq; git stash -q; git stash pop -q
    git add -A; git commit -qm job; git tag v2`);
  expect(summary(await job.measure())).toEqual(['modified a.txt']);
  expect(await job.verify('git describe --tags --abbrev=0; git status --short a.txt b.txt new')).toBe(
    'v1\n M a.txt\n M b.txt\n?? new\n',
  );
});

test("a submodule has its history in a copy, and line ends are the disk's", async () => {
  const project = await startProject({ files: { '.gitattributes': '*.bat eol=crlf\n', 'run.bat': 'one\r\n' } });
  project.sh(`git init -q ../lib; cd ../lib; echo 1 > x; git add .; git commit -qm lib; cd ../project
    git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm sub; git update-index --index-version 4`);
  const job = await project.job('');
  expect(picture(job.folder)).toEqual(project.picture());
  const facts = 'git status --short; git submodule status; git -C lib log --format=%s';
  expect(await job.inside(facts)).toBe(project.sh(facts));
  await job.inside('echo 2 > lib/x');
  expect(summary(await job.measure())).toEqual(['modified lib/x']);
});

test('verify sees what the user will have, with their times on what is unchanged', async () => {
  const project = await startProject({ files: { 'a.txt': 'a\n', 'b.txt': 'b\n', '.gitignore': 'dist\n*.gen.js\n' } });
  install(project);
  project.sh('mkdir dist; echo user > dist/out.js; touch -d @1000 a.txt b.txt dist/out.js');
  const job = await project.job('', { willVerify: true });
  expect(job.site.copy.overlays.map(({ path }) => path)).toEqual(['node_modules']);
  await job.inside(
    'rm -r dist; mkdir dist empty; echo job | tee dist/out.js x.gen.js node_modules/dep/0.js a.txt; touch -d @5 a.txt',
  );
  await job.measure();
  const look = 'ls; cat dist/out.js node_modules/dep/0.js a.txt; stat -c %Y b.txt dist/out.js; find a.txt -mmin -5';
  const expected = 'a.txt\nb.txt\ndist\nnode_modules\nuser\nuser\njob\n1000\n1000\na.txt\n';
  expect(await job.verify(`${look}; echo verify | tee b.txt dist/out.js > node_modules/dep/0.js`)).toBe(expected);
  expect(await job.verify(look)).toBe(expected);
  expect(project.read('node_modules/dep/0.js')).toBe('user\n');
  project.sh('touch -d @2000 b.txt');
  expect(await (await project.job()).inside('stat -c %Y b.txt')).toBe('2000\n');
});

test.each([
  ['overlaid', install],
  ['cloned', (project) => project.write('node_modules/dep/0.js', 'user\n')],
])('packages that a job installs for a manifest serve its verify and later jobs (%s)', async (_, setUp) => {
  const project = await startProject({ files: { 'package.json': { scripts: {} } } });
  setUp(project);
  const adds = (name) => `mkdir node_modules/${name}; echo ${name} > node_modules/${name}/0.js`;
  const list = 'cat node_modules/*/0.js | xargs';
  const first = await project.job();
  await first.inside(`${adds('one')}; echo '{"scripts":{"a":"b"}}' > package.json`);
  await first.measure();
  expect(await first.verify(list)).toBe('user\n');
  await first.inside(`echo '{"dependencies":{"one":"1"}}' > package.json`);
  await first.measure();
  expect(await first.verify(list)).toBe('user one\n');
  await first.land();
  await first.close();

  const second = await project.job('', { packagesFrom: [first.id] });
  await second.inside(`${adds('two')}; echo '{"packages":{"node_modules/two":{}}}' > package-lock.json`);
  await second.measure();
  await second.land();
  await second.close();
  const together = await projectVersion(project.project, { showing: rights(), packagesFrom: [first.id, second.id] });
  expect(await withCopy(together, (site) => project.inside(site, list))).toBe('user one two\n');
  expect(await (await project.job()).inside(list)).toBe('user\n');
});

test('throw-away copies show the project, a commit or either side of a job, with chosen files changed', async () => {
  const project = await startProject({ files: { code: 'first\n', test: 'first\n' } });
  project.sh('echo second > code; git commit -qam second; echo third > code; echo third > untracked');
  const options = { showing: rights() };
  const show = (version, write) =>
    withCopy(version, (site) => project.inside(site, 'grep . * | xargs; git log -1 --format=%s; touch junk'), {
      write,
    });
  const [job, rival] = [
    await project.job('echo job | tee code test new'),
    await project.job('echo rival > rival-test'),
  ];
  job.sh('echo unmeasured >> new');
  expect(String(await diffWork(job.work()))).toContain('+job\n+unmeasured\n');
  expect(await readChange(job.work(), 'code')).toEqual({ before: Buffer.from('third\n'), after: Buffer.from('job\n') });

  const now = await projectVersion(project.project, options);
  const original = await withFilesOf(await job.result(), job.work(), 'before', ['test', 'new']);
  const seen = await Promise.all([
    show(now, { code: 'fixed\n' }),
    show(await commitVersion(project.project, 'HEAD~', options)),
    show(await workVersion(job.work(), 'before', options)),
    show(await workVersion(job.work(), 'after', options)),
    show(await withFilesOf(original, rival.work(), 'after', ['rival-test'])),
  ]);
  expect([...seen, await show(now)]).toEqual([
    'code:fixed test:first untracked:third\nsecond\n',
    'code:first test:first\nStart\n',
    'code:third test:first untracked:third\nsecond\n',
    'code:job new:job test:job untracked:third\nsecond\n',
    'code:job rival-test:rival test:first untracked:third\nsecond\n',
    'code:third test:first untracked:third\nsecond\n',
  ]);
  await job.measure();
  expect(summary(await job.putBack(['new', 'code']))).toEqual(['modified test']);
  expect(job.sh('cat code; ls')).toBe('third\ncode\ntest\nuntracked\n');
});

test('a copy that was prepared ahead is brought up to date, in the same place', async () => {
  const project = await startProject({ files: { 'a.txt': 'a\n', 'b.txt': 'b\n' } });
  install(project);
  const spare = await prepareCopy(project.project, { showing: rights() });
  project.sh('echo later > a.txt; git rm -q b.txt; git commit -qam later');
  const job = await project.job('', { spare });
  expect([job.site.copy, spare.revision(), job.changes]).toEqual([spare.site.copy, 0, []]);
  expect(await job.inside('cat *.txt; git log -1 --format=%s; git status --short -uno')).toBe('later\nlater\n');
});

test("a job that is started in another job's copy sees that copy at the project's path", async () => {
  const project = await startProject({ files: { '.gitignore': 'node_modules\n' } });
  install(project);
  const parent = await project.job();
  await parent.inside('echo parent | tee file > node_modules/dep/0.js');
  const child = await project.job('', { folder: parent.folder });
  const output = await child.inside('pwd; cat file node_modules/dep/[01].js; git log --format=%s; echo child >> file');
  expect(output).toBe(`${project.project}\nparent\nparent\nuser\nStart\n`);
  await child.measure();
  await child.land();
  expect([parent.sh('cat file'), project.exists('file')]).toEqual(['parent\nchild\n', false]);
});

test.each(['last.json', 'index.*', 'HEAD', 'objects/??/*', 'objects/pack/*', '../../copies/*/*/*.index', 'jobs/*'])(
  'a power cut that empties %s blocks no job',
  async (pattern) => {
    const project = await startProject({ files: { 'a.txt': 'a\n', 'b.txt': 'b\n' } });
    await project.landed('echo 1 >> a.txt');
    project.sh(
      `for file in ${pattern}; do test -e $file; rm -f $file; : > $file; done`,
      new SnapshotStore(project.project).path(),
    );
    const job = await project.landed('echo 2 | tee -a a.txt b.txt');
    expect(project.picture()).toEqual({ 'a.txt': 'a\n1\n2\n', 'b.txt': 'b\n2\n' });
    expect(String(await diffWork(job.work()))).toContain(' b\n+2\n');
    await tidyCopies();
  },
);

test('a copy that could not be measured is not given away, and its work can be applied later', async () => {
  const project = await startProject();
  const job = await project.job();
  job.sh('echo work > file');
  const objects = new SnapshotStore(project.project).path('objects');
  // Git cannot make the folder for the file's object.
  const blocker = `${objects}/${job.sh('git hash-object file').slice(0, 2)}`;
  project.write(blocker, '');
  await expect(job.measure()).rejects.toThrow();
  await job.close();
  project.sh(`rm ${blocker}`);
  await project.landed('echo other > other');
  await tidyCopies();
  await applyWork(job.work());
  expect(project.read('file')).toBe('work\n');
});

test.each([
  ['shallow', 'git clone -q --depth=1 "file://$PWD" ../clone'],
  ['sparse and partial', 'git clone -q --sparse --filter=blob:none "file://$PWD" ../clone'],
  ['with autocrlf', 'git clone -q -c core.autocrlf=true . ../clone'],
])("in a clone that is %s, a job's git works and only its edit lands", async (_, clone) => {
  const project = await startProject({ files: { 'a.txt': 'a\n', 'b.txt': 'b\n', 'far/c.txt': 'c\n' } });
  project.sh(`git commit -qm second --allow-empty; git config uploadpack.allowFilter true; ${clone}`);
  const folder = project.path('../clone');
  const before = picture(folder);
  const job = await project.job('', { folder });
  const facts = 'git status --short; git log --format=%s; ls';
  expect(await job.inside(facts)).toBe(project.sh(facts, folder));
  await job.inside('cat b.txt >> a.txt; git stash -q; git stash pop -q; touch new; git add -A; git commit -qm job');
  await job.measure();
  expect(await job.land()).toEqual({ status: 'landed' });
  expect(picture(folder)).toEqual({ ...before, 'a.txt': before['a.txt'] + before['b.txt'], new: '' });
});

test("a copy has the user's empty folders, and follows an ignored link only to what a build needs", async () => {
  const project = await startProject({ files: { '.gitignore': 'node_modules\ndata\nusers.csv\n' } });
  project.write('~/shared/dep/index.js', 'dep\n');
  project.write('~/customers/users.csv', 'private\n');
  project.sh('mkdir -p var/run; ln -s ~/shared node_modules; ln -s ~/customers data; ln -s ~/customers/users.csv .');
  const job = await project.job();
  const look = 'ls var; cat node_modules/dep/index.js data/users.csv users.csv 2>/dev/null || true';
  expect([await job.inside(look), await job.verify(look)]).toEqual(['run\ndep\n', 'run\ndep\n']);
  expect(await project.inside(job.site, 'cat data/*', { directories: [project.path('~/customers')] })).toBe(
    'private\n',
  );
});

test('output that the user built from other code while the job ran does not pass for current', async () => {
  const project = await startProject({ files: { source: 'broken\n', '.gitignore': 'dist\n' } });
  project.sh('touch -d @1000 source');
  const job = await project.job('echo job > other', { willVerify: true });
  // As on a visit to another branch.
  project.sh('mkdir dist; echo sound > dist/out; touch -d @2000 dist/out; touch -d @3000 source');
  expect(await job.verify('test dist/out -nt source || cp source dist/out; cat dist/out')).toBe('broken\n');
});
