// Jobs that meet each other, the user's edits, ignored files and crashes.
import { expect, test } from 'vitest';
import { ownerPid, sleepers } from '../jobs/helpers.ts';
import { hang, killProcess, makeGate, runs, startCrew, steps, writes } from '../rig/index.ts';
import { doing, picture, startProject, summary, tenLines } from './project.ts';

const files = { 'a.txt': tenLines, 'b.txt': 'b\n' };

const IN_PLACE = { writable: true, worktree: false };
const MOVED = { CREWMESH_SANDBOX_WITHOUT: 'mounts' };

/** Asks for a job, and lets `meanwhile` happen between its command and its answer. */
async function interrupted(crew, command, input, meanwhile) {
  const gate = makeGate();
  crew.model.script = doing(command, gate.before('Done.'));
  const asking = crew.call('ask_local', { prompt: 'Go.', ...input });
  await gate.reached;
  await meanwhile();
  gate.open();
  return asking;
}

function ask(crew, command, input) {
  crew.model.script = doing(command);
  return crew.call('ask_local', { prompt: 'Go.', ...input });
}

function followUp(crew, { id }, script) {
  crew.model.script = script;
  return crew.call('message_job', { job_id: id, message: 'Again.' });
}

async function startConflict(command = 'echo job > b.txt; echo new > new.txt') {
  const crew = await startCrew({ files });
  const reply = await interrupted(crew, command, { worktree: true }, () => crew.write('b.txt', 'user\n'));
  expect(reply.status).toBe('conflict');
  return { crew, reply };
}

test("after a conflict, a follow-up gets the user's side and its own edits, and lands", async () => {
  const { crew, reply } = await startConflict();
  const next = await followUp(crew, reply, doing('echo job >> b.txt'));
  expect(crew.model.requests.at(-1).texts.join()).toMatch(/edits to b.txt clashed.*\n-b\n\+job\n/s);
  expect(next.text).toMatch(/ done .*\nchanged: b.txt \(\+1\), new.txt \(\+1\)\n\nDone/);
  expect(picture(crew.project)).toEqual({ ...files, 'b.txt': 'user\njob\n', 'new.txt': 'new\n' });
  await crew.cli(['undo', reply.id]);
  expect(picture(crew.project)).toEqual({ ...files, 'b.txt': 'user\n' });
});

test('a follow-up that is killed loses none of the clashing work', async () => {
  const { crew, reply } = await startConflict();
  crew.model.script = () => hang;
  await crew.call('message_job', { job_id: reply.id, message: 'Again.', background: true });
  await expect.poll(() => crew.model.requests).toHaveLength(3);
  await crew.call('kill_job', { job_id: reply.id });
  expect((await crew.cli(['diff', reply.id])).stdout).toMatch(/\+job\n.*\+new\n/s);
  expect((await crew.cli(['apply', reply.id])).stderr).toContain('b.txt');
  crew.git('checkout', 'b.txt');
  await crew.cli(['apply', reply.id]);
  expect(picture(crew.project)).toEqual({ ...files, 'b.txt': 'job\n', 'new.txt': 'new\n' });
});

test('a follow-up that leaves its clashing edits out is ready, and so is the next, until it is applied', async () => {
  const { crew, reply } = await startConflict();
  for (const script of [() => 'Nothing to do.', doing('echo more >> new.txt')])
    expect((await followUp(crew, reply, script)).text).toMatch(/ready.*did not redo its edits that clashed, in b.txt/s);
  expect(picture(crew.project)).toEqual({ ...files, 'b.txt': 'user\n' });
  await crew.call('apply_job', { job_id: reply.id });
  expect((await followUp(crew, reply, doing('echo last >> new.txt'))).status).toBe('done');
  expect(picture(crew.project)).toEqual({ ...files, 'b.txt': 'user\n', 'new.txt': 'new\nmore\nlast\n' });
});

test('work waits until a follow-up has also redone the edits to a file that did not clash themselves', async () => {
  const project = await startProject({ files });
  let job = await project.job('sed -i "s/a/job/; s/j$/end/" a.txt');
  project.sh('sed -i s/a/user/ a.txt');
  for (const [edit, status] of [
    ['s/user/user job/', 'held'],
    ['s/user job/job user/', 'held'],
    ['s/j$/another end/', 'landed'],
  ]) {
    await job.close();
    job = await project.job(`sed -i '${edit}' a.txt`, { earlier: job.work() });
    await job.settleClash();
    expect((await job.land()).status, edit).toBe(status);
  }

  // It may also do the same work at another place.
  await job.close();
  const first = await project.job('sed -i 1s/user/first/ a.txt; seq 5 >> a.txt');
  project.sh('sed -i 1s/user/again/ a.txt');
  await first.close();
  const redone = await project.job('sed -i "1s/$/ first/; 5a 1-5" a.txt', { earlier: first.work() });
  await redone.settleClash();
  expect(redone.reasonToHold()).toBeUndefined();
});

test('a follow-up that gives up all of its work after a clash is not done', async () => {
  const { crew, reply } = await startConflict('echo job > b.txt');
  for (const _ of [1, 2]) expect((await followUp(crew, reply, () => 'Nothing to do.')).status).toBe('unchanged');
  expect((await followUp(crew, reply, doing('echo job >> b.txt'))).status).toBe('done');
  expect(crew.read('b.txt')).toBe('user\njob\n');
});

test.each([
  ['a deleted file', 'echo job >> a.txt', 'rm a.txt'],
  ['a file that the job renamed', 'mv a.txt c.txt; sed -i s/a/job/ c.txt', 'sed -i s/a/user/ a.txt'],
  ['a file that the user renamed', 'sed -i s/a/job/ a.txt', 'mv a.txt c.txt; sed -i s/a/user/ c.txt'],
  ['a folder in the way of a file', 'echo job > c', 'mkdir c; echo user > c/in'],
  ['a file in the way of a folder', 'mkdir c; echo job > c/in', 'echo user > c'],
])("after a clash over %s, a follow-up's copy is the user's project", async (_, job, user) => {
  const project = await startProject({ files });
  const first = await project.job(job);
  project.sh(user);
  await first.close();
  const second = await project.job('', { earlier: first.work() });
  expect(picture(second.folder)).toEqual(project.picture());
  expect((await second.clash()).patch).toContain('+job');
  // The edit counts as made again under the file's new name too.
  second.sh('echo job >> c.txt');
  await second.measure();
  await second.settleClash();
  expect(second.reasonToHold() === undefined).toBe(user.startsWith('mv'));
});

test("what lands or is undone beside a job in place is not that job's", async () => {
  const crew = await startCrew({ files });
  const earlier = await ask(crew, 'echo earlier > b.txt', IN_PLACE);
  const reply = await interrupted(crew, 'sed -i s/a/A/ a.txt', IN_PLACE, async () => {
    await ask(crew, 'sed -i s/j/J/ a.txt; echo other > other.txt', { worktree: true });
    await crew.cli(['undo', earlier.id]);
  });
  expect(reply.text).toContain('\nchanged: a.txt (+1 -1)\n\n');
  await crew.cli(['undo', reply.id]);
  expect(picture(crew.project)).toEqual({ ...files, 'a.txt': tenLines.replace('j', 'J'), 'other.txt': 'other\n' });
});

test('what a job in place delegates is its own', async () => {
  const project = await startProject({ files });
  const parent = await project.job('', { isolated: false });
  await project.landed('echo 1 > one', { ancestors: [parent.id] });
  await project.landed('echo 2 > two', { ancestors: [parent.id], isolated: false });
  expect([summary(await parent.measure()), parent.caveats()]).toEqual([['added one', 'added two'], []]);
});

test('two writers in one folder both say that they cannot be told apart', async () => {
  const crew = await startCrew({ files });
  let second;
  const first = await interrupted(crew, 'touch one', IN_PLACE, async () => {
    second = await ask(crew, 'touch two', IN_PLACE);
  });
  expect(first.text).toContain(`note: ${second.id} wrote in this folder`);
  expect(second.text).toContain(`note: ${first.id} wrote in this folder`);
  expect((await ask(crew, 'touch three', IN_PLACE)).text).not.toContain('note:');
});

test('`changed:` names the file that was written, though it was renamed meanwhile', async () => {
  const crew = await startCrew({ files });
  const reply = await interrupted(crew, 'echo k >> a.txt', { worktree: true }, () => crew.git('mv', 'a.txt', 'c.txt'));
  expect(reply.text).toContain('\nchanged: c.txt (+1)\n');
});

test.each([
  [true, 'do not land'],
  [false, 'undo does not restore'],
])("writes to ignored files are pointed out, but not verify's or caches (copy: %s)", async (worktree, fate) => {
  const crew = await startCrew({ files: { '.gitignore': 'lib/\n*.log\n', 'old.log': '' } });
  const verify = 'touch verify.log; test -e second';
  const command = 'test -e lib/x.js && touch second; mkdir -p lib __pycache__; touch lib/x.js __pycache__/x';
  const reply = await ask(crew, command, { worktree, verify });
  expect(reply.text).toContain(`passed on try 2\nnote: Files that git ignores changed, which ${fate}: lib.\n`);
});

test('what verify left behind is not kept as work when the server dies', async () => {
  const crew = await startCrew({ files });
  const { id } = await ask(crew, 'touch own', { worktree: true, background: true, verify: 'touch junk; sleep 600' });
  await expect.poll(() => sleepers(crew)).toHaveLength(1);
  killProcess(ownerPid(crew, id));
  await expect.poll(() => sleepers(crew)).toEqual([]);
  expect((await crew.cli(['apply', id])).stdout).toBe('changed: own (added)\n');
});

test('after undo, diff and apply are about the follow-up', async () => {
  const crew = await startCrew({ files });
  const reply = await ask(crew, 'echo first > b.txt', { worktree: true });
  await crew.cli(['undo', reply.id]);
  await followUp(crew, reply, doing('echo second > b.txt'));
  expect((await crew.cli(['diff', reply.id])).stdout).toContain('\n-b\n+second\n');
  await crew.cli(['undo', reply.id]);
  await crew.cli(['apply', reply.id]);
  expect(crew.read('b.txt')).toBe('second\n');
});

test('undo takes back an `output_file` that the agent wrote too, or nothing', async () => {
  const crew = await startCrew({
    files,
    script: steps(writes('b.txt', 'job\n'), writes('out.md', 'draft\n'), 'Final.'),
  });
  const { id } = await crew.call('ask_local', { prompt: 'Go.', writable: true, output_file: 'out.md' });
  crew.write('b.txt', 'user\n');
  expect((await crew.cli(['undo', id])).stderr).toContain('in b.txt, so nothing');
  expect(crew.read('out.md')).toBe('Final.');
  crew.write('b.txt', 'job\n');
  await crew.cli(['undo', id]);
  expect(picture(crew.project)).toEqual(files);
});

test("from a subfolder, verify may build at the top of the copy, but not change git's settings", async () => {
  const crew = await startCrew({ files: { 'crates/one/lib.rs': '' } });
  const verify = 'mkdir ../../target && touch ../../target/out && ! touch ../../.git/config';
  const reply = await ask(crew, 'echo 1 > lib.rs', { working_directory: 'crates/one', worktree: true, verify });
  expect(reply.status).toBe('done');
  expect(picture(crew.project)).toEqual({ 'crates/one/lib.rs': '1\n' });
  expect((await crew.cli(['doctor', '--verify', verify], { cwd: crew.path('crates/one') })).code).toBe(0);
});

test('in place, `changed:` counts what verify made of the files that the job wrote', async () => {
  const crew = await startCrew({ files });
  const reply = await ask(crew, 'echo 1 > new.txt', { ...IN_PLACE, verify: 'echo 2 | tee -a new.txt report.txt' });
  expect(reply.text).toContain('\nchanged: new.txt (+2)\n');
});

test("a moved copy's path does not land in a file or a link", async () => {
  const crew = await startCrew({ files, env: MOVED });
  const first = doing('echo "data: $PWD/data" > config.yml; ln -s "$PWD/a.txt" link');
  const mends = (request) => {
    const real = / write (\S+) in place of/.exec(request.prompt)[1];
    return runs(`echo data: ${real}/data > config.yml; ln -sf a.txt link`)(request);
  };
  crew.model.script = (request) =>
    request.prompt.includes('is in: config.yml, link.') ? steps('', mends, 'Mended.')(request) : first(request);
  expect((await crew.call('ask_local', { prompt: 'Go.', worktree: true })).status).toBe('done');
  expect(picture(crew.project)).toEqual({ ...files, 'config.yml': `data: ${crew.project}/data\n`, link: '-> a.txt' });
});

test('a writer that waited for a slot is shown its files as they are now', async () => {
  const crew = await startCrew({ files, env: { CREWMESH_MAX_CONCURRENCY: '1' } });
  let queued;
  await interrupted(crew, 'true', {}, async () => {
    queued = await ask(crew, 'true', { worktree: true, files: 'b.txt', background: true });
    crew.write('b.txt', 'NEWER\n');
  });
  await crew.call('wait_job', { job_id: queued.id });
  expect(crew.model.requests.at(-1).texts[0]).toContain('NEWER');
});

test("the project's path in a message leads to a moved copy, during a turn and after it", async () => {
  const crew = await startCrew({ files, env: MOVED });
  const gate = makeGate();
  crew.model.script = gate.before('Done.');
  const { id } = await crew.call('ask_local', { prompt: 'Go.', worktree: true, background: true });
  await gate.reached;
  await crew.call('message_job', { job_id: id, message: `See ${crew.path('a.txt')}`, background: true });
  gate.open();
  await crew.call('wait_job', { job_id: id });
  await crew.call('message_job', { job_id: id, message: `See ${crew.path('b.txt')}` });
  const seen = crew.model.requests.at(-1).texts.join();
  for (const name of ['a.txt', 'b.txt']) expect(seen).toContain(`/${id}/project/${name}`);
});

test('a verify that fails only because the copy is moved says so, and is not retried', async () => {
  const crew = await startCrew({ files, env: MOVED });
  crew.write('check.sh', `grep job ${crew.path('b.txt')}\n`);
  const reply = await ask(crew, 'echo job > b.txt', { verify: 'sh check.sh' });
  expect(reply.text).toMatch(/verify_failed.*cannot be at the project's own path.*worktree.*failed on try 1/s);
});

test('verify may remove a folder of build output, however large', async () => {
  const crew = await startCrew({ files: { '.gitignore': 'dist\nout\n' } });
  for (const path of ['dist/app.js', 'out/app.js']) crew.write(path, Buffer.alloc(21 * 2 ** 20));
  expect(await crew.cli(['doctor', '--verify', 'rm -r out'])).toMatchObject({ code: 0 });
  const reply = await ask(crew, 'touch new', { verify: 'test -s dist/app.js && rm -r dist' });
  expect([reply.text, crew.exists('dist/app.js')]).toEqual([expect.stringContaining('passed on try 1'), true]);
  expect(reply.text).not.toContain('Files that git ignores changed');
});

test("an agent may remove Maven's output, however large", async () => {
  const project = await startProject({ files: { '.gitignore': 'target\n', 'app/pom.xml': '' } });
  project.write('app/target/app.jar', Buffer.alloc(21 * 2 ** 20));
  expect(await (await project.job()).inside('test -s app/target/app.jar; rm -r app/target; ls app')).toBe('pom.xml\n');
});

test('work is ready when the user has changed branch, and apply verifies it there', async () => {
  const crew = await startCrew({ files });
  crew.git('branch', 'other');
  const reply = await interrupted(crew, 'touch new', { verify: '! ls broken' }, () => crew.git('checkout', 'other'));
  expect([reply.status, reply.text]).toEqual(['ready', expect.stringContaining('from main to other')]);
  crew.write('broken', '');
  expect((await crew.cli(['apply', reply.id])).stderr).toMatch(/Now it fails.*\nbroken/s);
  expect(crew.exists('new')).toBe(false);
  crew.git('clean', '-f');
  await crew.cli(['apply', reply.id]);
  expect(crew.exists('new')).toBe(true);
});

test('a file that an editor or a shell would run lands only if `owns` names it', async () => {
  const crew = await startCrew({ files });
  const command = 'mkdir -p .vscode; touch .vscode/tasks.json .envrc';
  expect((await ask(crew, command, { owns: ['**'] })).text).toMatch(/verify_failed.*: .envrc, .vscode.tasks.json/s);
  expect((await ask(crew, command, { owns: ['.vscode', '.envrc'] })).status).toBe('done');
});
