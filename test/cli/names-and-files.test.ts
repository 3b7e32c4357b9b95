import { symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { digest } from '../../src/system/files.ts';
import { byPrompt, calls, makeGate, reportsResult, runs, startCrew, steps, writes } from '../rig/index.ts';

test('a job is named by last, by the start of its id, or without job_, in commands and in tools', async () => {
  const gate = makeGate();
  const crew = await startCrew({
    files: { 'src/a.js': '' },
    script: byPrompt({
      Slow: gate.before('Slow answer'),
      Write: steps(writes('b.txt', 'b\n'), 'Wrote'),
      Peek: steps(calls('check_job', { job_id: 'last' }), reportsResult),
    }),
  });
  const idOf = async (job_id) => (await crew.call('check_job', { job_id })).id;
  expect((await crew.call('check_job', { job_id: 'last' })).text).toContain('has none yet');

  const slow = await crew.call('ask_local', { prompt: 'Slow', background: true });
  const writer = await crew.call('ask_local', { prompt: 'Write', writable: true });
  gate.open();
  await crew.call('wait_job', { job_id: slow.id.slice(4) });
  crew.write('../other/x', '');
  await crew.cli(['run', 'Elsewhere'], { cwd: crew.path('../other') });

  expect(await idOf('last')).toBe(writer.id);
  expect(await idOf(slow.id.slice(0, 9))).toBe(slow.id);
  expect(await idOf(slow.id.slice(4, 9).toUpperCase())).toBe(slow.id);
  expect(await idOf(slow.id.slice(4, 7))).toBeUndefined();
  const undone = await crew.cli(['undo', 'last'], { cwd: crew.path('src') });
  expect(undone.stdout).toMatch(new RegExp(`^${writer.id} .*\nchanged: b.txt \\(deleted\\)`));
  const both = await crew.call('wait_job', { job_ids: ['last', writer.id] });
  expect(both.text.match(/^job_/gm)).toHaveLength(1);

  const note = `~/.local/state/crewmesh/wakes/${digest(`session${writer.id}`)}`;
  crew.write(note, '1');
  const event = { hook_event_name: 'PreToolUse', session_id: 'session', tool_input: { job_id: 'last' } };
  await crew.cli(['hook', 'wake'], { input: JSON.stringify(event) });
  expect(crew.exists(note)).toBe(false);

  await crew.call('message_job', { job_id: slow.id.slice(4, 10), message: 'Slow again' });
  expect(await idOf('last')).toBe(slow.id);
  const batch = await crew.call('ask_batch', { tasks: [{ agent: 'local', prompt: 'Peek', crew_tools: true }] });
  expect(batch.text).toContain('has none yet');
  expect(await idOf('last')).toBe(batch.id);

  const twin = `${slow.id.slice(0, -1)}${slow.id.endsWith('a') ? 'b' : 'a'}`;
  crew.write(`~/.local/state/crewmesh/jobs/${twin}/log.jsonl`, '');
  expect(await idOf(slow.id.slice(0, -1))).toBe(slow.id);
  const unclear = await crew.cli(['show', slow.id.slice(0, -1)], { cwd: crew.path('../other') });
  expect(unclear).toMatchObject({ code: 2, stderr: expect.stringContaining(twin) });
});

test('files takes globs and lines, and a glob finds only what the job sees anyway', async () => {
  const numbered = Array.from({ length: 30_000 }, (_, index) => `line ${index + 1}\n`).join('');
  const crew = await startCrew({
    files: {
      '.gitignore': 'dist/\nnotes.js\nprivate/\n',
      'src/a.js': 'A',
      'src/deep/b.js': 'B',
      'src/icon.ico': Buffer.from([0, 1, 2]),
      'app/[id]/page.js': 'PAGE',
      'app/i/page.js': 'OTHER',
      'odd:1-2': 'ODD',
      'log.txt': numbered,
    },
    script: byPrompt({
      Make: steps(writes('made/new.js', 'one\ntwo\n'), 'Made'),
      Link: steps(runs('ln -s .env later.txt'), 'Linked'),
      Read: 'Read.',
    }),
  });
  for (const path of ['dist/out.js', 'notes.js', 'private/p.js', 'src/credentials.json', '.env', '../docs/id_rsa'])
    crew.write(path, 'WITHHELD');
  crew.write('../docs/guide.md', 'GUIDE');
  symlinkSync('../.env', crew.path('src/link.js'));
  const lastPrompt = () => crew.model.requests.at(-1).texts.join('\n');
  const tags = () =>
    [...lastPrompt().matchAll(/<file path="(.*?)"(?: (\w+="[^"]*"))?/g)].map(([, ...tag]) => tag.join(' ').trim());
  async function attached(...files) {
    const reply = await crew.call('ask_local', { prompt: 'Read', files });
    return reply.isError ? reply.text : tags();
  }

  expect(await attached('**/*.js', 'src/a.js')).toEqual([
    'app/[id]/page.js',
    'app/i/page.js',
    'src/a.js',
    'src/deep/b.js',
  ]);
  expect(await attached('src/*')).toEqual(['src/a.js', 'src/icon.ico omitted="not UTF-8 text"']);
  expect(await attached('app/[id]/page.js', 'odd:1-2')).toEqual(['app/[id]/page.js', 'odd:1-2']);
  expect(await attached('app/[id]/*.js', '../docs/*')).toEqual(['app/[id]/page.js', crew.path('../docs/guide.md')]);
  for (const glob of ['.en*', 'private/*', 'note?.js', '.git/*', '*.py'])
    expect(await attached(glob)).toContain('matches no file');
  expect(await attached('~/*')).toContain('too wide');
  expect(await attached('~/.claude.json:1-2')).toContain('credentials');
  crew.write('.claude/settings.json', { permissions: { deny: ['Read(./src/deep/**)'] } });
  const lead = await crew.connect({ name: 'claude-code' });
  await lead.call('ask_local', { prompt: 'Read', files: ['src/**/*.js'] });
  expect(tags()).toEqual(['src/a.js']);
  expect(JSON.stringify(crew.model.requests)).not.toContain('WITHHELD');

  expect(await attached('log.txt:2', 'log.txt:6000-7000', 'log.txt:29999-40000')).toEqual(
    ['2-2', '6000-7000', '29999-30000'].map((lines) => `log.txt lines="${lines}"`),
  );
  expect(lastPrompt()).toContain(
    `">\n${numbered.slice(numbered.indexOf('line 6000\n'), numbered.indexOf('line 7001\n'))}</file>`,
  );
  expect(await attached('log.txt:30001-')).toContain('has only 30000 lines');
  expect(await attached('log.txt:5-2')).toContain('names no lines');
  crew.write('big/huge.log', numbered.repeat(30));
  expect(await attached('big/*')).toContain('over the limit');
  expect(await attached('big/huge.log:30001')).toEqual(['big/huge.log lines="30001-30001"']);
  for (let index = 0; index <= 2000; index++) crew.write(`big/${index}.txt`, '');
  expect(await attached('big/*.txt')).toContain('more than 2000');
  await crew.run('rm', ['-r', 'big']);

  const after = (prompt, files) => ({
    tasks: [
      { id: 'first', agent: 'local', prompt, writable: true },
      { agent: 'local', prompt: 'Read', after: ['first'], files },
    ],
  });
  expect((await crew.call('ask_batch', after('Make', ['made/*.js', 'made/new.js:2']))).status).toBe('done');
  expect(tags()).toEqual(['made/new.js', 'made/new.js lines="2-2"']);
  expect((await crew.call('ask_batch', after('Link', ['later.txt']))).text).toContain('has become a link');

  crew.write('shots/a.png', Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'));
  const { id } = await crew.call('ask_local', { prompt: 'Read', files: ['shots/*.png', 'src/**/*.js'] });
  await crew.call('message_job', { job_id: id, message: 'Read on', model: 'another' });
  expect(tags()).toEqual(['src/a.js', 'src/deep/b.js']);
  expect(JSON.stringify(crew.model.requests.at(-1).body)).toContain('data:image/png');
});
