// Every line written is unique, so a line of the user's may vanish only if the user, or a job that saw it, removed it.
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyWork, undoWork } from '../../src/workspace/index.ts';
import { picture, startProject } from './project.ts';

const path = fc.constantFrom('a', 'a', 'b', 'a/in', 'dir', 'dir/c', 'dir/secret', 'secret');
const edit = fc.record({
  kind: fc.constantFrom('insert', 'insert', 'insert', 'replace', 'delete', 'rename', 'unignore'),
  path,
  other: path,
  line: fc.nat(12),
});
const edits = fc.array(edit, { minLength: 1, maxLength: 3 });
const step = fc.record({
  kind: fc.constantFrom('user', 'user', 'user', 'start', 'start', 'land', 'land', 'in place', 'undo', 'apply'),
  edits,
  job: fc.nat(),
});

let lines = 0;
const linesBy = (author, files) =>
  Object.values(files)
    .join('')
    .match(new RegExp(`${author} \\d+`, 'g')) ?? [];
const secretsOf = (files) => [files.secret, files['dir/secret']];

function perform(folder, author, { kind, path, other, line }) {
  const file = join(folder, path);
  const text = `${author} ${++lines}`;
  try {
    mkdirSync(dirname(file), { recursive: true });
    if (kind === 'unignore') return author === 'job' && writeFileSync(join(folder, '.gitignore'), `# ${text}\n`);
    if (kind === 'rename') return renameSync(file, join(folder, other));
    const present = kind === 'insert' ? readFileSync(file, { encoding: 'utf8', flag: 'a+' }).split('\n') : [];
    rmSync(file, { recursive: true, force: true });
    if (kind !== 'delete') writeFileSync(file, `${present.toSpliced(line, 0, text).join('\n').trim()}\n`);
  } catch (error) {
    // The edit makes no sense just now, as when a file is in a folder's way.
    if (!/^E(EXIST|ISDIR|NOTDIR|NOENT|NOTEMPTY|INVAL)$/.test(error.code)) throw error;
  }
}

// The time limit is for each case, so that neither their number nor a busy machine can fail the test.
const [WHOLE, EACH] = [{ timeout: 0 }, { timeout: 120_000 }];

test('random edits by the user and by jobs never lose a line of the user', WHOLE, async () => {
  const project = await startProject();
  const outcomes = { written: 0, conflict: 0 };
  let projects = 0;

  async function play(steps) {
    const folder = project.path(`../random-${++projects}`);
    project.write(`${folder}/.gitignore`, 'secret\n');
    for (const path of ['b', 'dir/c', 'dir/secret', ...Array(8).fill('a')]) {
      perform(folder, 'user', { kind: 'insert', path, line: 0 });
    }
    const [open, closed] = [[], []];

    async function start(edits, isolated) {
      const job = await project.job('', { folder, isolated });
      const seen = linesBy('user', picture(job.folder));
      for (const each of edits) perform(job.folder, 'job', each);
      await job.measure();
      // A line moved into an ignored file is gone, as far as the job's work goes.
      const { secret, 'dir/secret': nested, ...visible } = picture(job.folder);
      const left = linesBy('user', visible);
      return Object.assign(job, { removed: seen.filter((line) => !left.includes(line)) });
    }

    /** Undoing may remove only lines that the job had put back after the user removed them. */
    async function checked(job, write, mayRemove) {
      const before = picture(folder);
      const wrote = await write();
      const after = picture(folder);
      outcomes[wrote ? 'written' : 'conflict']++;
      if (!wrote) return expect(after).toEqual(before);
      job.restored = linesBy('user', after).filter((line) => !linesBy('user', before).includes(line));
      const kept = [...linesBy('user', after), ...mayRemove];
      expect(linesBy('user', before).filter((line) => !kept.includes(line))).toEqual([]);
      expect(Object.values(after).join('')).not.toContain('<<<<');
      if (before['.gitignore'] === 'secret\n') expect(secretsOf(after)).toEqual(secretsOf(before));
    }

    const unlessConflict = (moving) => moving.then(Boolean, (error) => expect(error.code).toBe('conflict') && false);

    for (const { kind, edits, job: choice } of steps) {
      const job = kind === 'land' ? open.splice(choice % open.length, 1)[0] : closed[choice % closed.length];
      if (kind === 'user') for (const each of edits) perform(folder, 'user', each);
      if (kind === 'start') open.push(await start(edits, true));
      if (kind === 'in place') {
        // What a job does to an ignored file in place is outside any snapshot.
        const measurable = edits.filter(({ path, other }) => !/secret|^dir$/m.test(`${path}\n${other}`));
        closed.push(await start(measurable, false));
        await closed.at(-1).close();
      }
      if (!job) continue;
      if (kind === 'land') {
        await checked(job, async () => (await job.land()).status === 'landed', job.removed);
        await job.close();
        closed.push(job);
      }
      if (kind === 'undo') await checked(job, () => unlessConflict(undoWork(job.work())), job.restored ?? []);
      if (kind === 'apply') await checked(job, () => unlessConflict(applyWork(job.work())), job.removed);
    }
  }

  const steps = fc.array(step, { minLength: 14, maxLength: 20 });
  await fc.assert(fc.asyncProperty(steps, play), { seed: 1, numRuns: 40, ...EACH });
  expect(Math.min(outcomes.written, outcomes.conflict)).toBeGreaterThan(5);
});
