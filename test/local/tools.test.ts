import { linkSync, readdirSync, statSync, symlinkSync } from 'node:fs';
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { expect, test } from 'vitest';
import { reportsResult, runs, steps, writes } from '../rig/index.ts';
import { call, play, startWorker } from './helpers.ts';

const reads = (path, offset) => call('read_file', { path, offset });
const edits = (path, old_text, new_text) => call('edit_file', { path, old_text, new_text });
const WRITABLE = { writable: true };

test('a read-only task is offered no writing tool, and an attempt is refused and reported', async () => {
  const crew = await startWorker();
  const moves = [writes('new.txt', 'x\n'), edits('README.md', 'A', 'B'), runs('echo x > shell.txt')];
  const { reply, results } = await play(crew, moves);

  expect(crew.model.requests[0].tools).toEqual(['read_file', 'list_files', 'search', 'run']);
  expect(results.slice(0, 2)).toEqual(Array(2).fill('Refused: this task is read-only.'));
  expect(results[2]).toMatch(/Read-only file system/);
  expect(reply.text).toContain('write_file new.txt');
  expect(crew.git('status', '--porcelain')).toBe('');
});

test('allowShell: false removes the shell', async () => {
  const crew = await startWorker({ worker: { allowShell: false } });
  const { results } = await play(crew, [runs('touch made')], WRITABLE);
  expect(crew.model.requests[0].tools).not.toContain('run');
  expect(results).toEqual(['Refused: this task has no shell.']);
  expect(crew.exists('made')).toBe(false);
});

test('the system prompt and all six tools take under 600 tokens', async () => {
  const crew = await startWorker();
  await crew.ask(WRITABLE);
  const { tools, messages } = crew.model.requests[0].body;
  expect(tools).toHaveLength(6);
  expect(countTokens(messages[0].content + JSON.stringify(tools))).toBeLessThan(600);
});

test('file tools stay inside the working directory, links included', async () => {
  const crew = await startWorker();
  crew.write('../outside/notes.txt', 'private words\n');
  symlinkSync(crew.path('../outside'), crew.path('door'));
  symlinkSync(crew.path('../outside/new.txt'), crew.path('dangling'));
  linkSync(crew.path('../outside/notes.txt'), crew.path('twin.bin'));
  const refused = [
    reads('../outside/notes.txt'),
    reads('door/notes.txt'),
    reads('~/.gitconfig'),
    call('list_files', { path: 'door' }),
    call('search', { pattern: 'private', path: '..' }),
    writes('door/new.txt', 'x'),
    edits('door/notes.txt', 'private', 'public'),
  ];
  const { results } = await play(crew, [...refused, writes('dangling', 'x'), writes('twin.bin', 'x')], WRITABLE);

  expect(results.slice(0, 7)).toEqual(Array(7).fill('Refused: it is outside the working directory.'));
  expect(crew.exists('../outside/new.txt')).toBe(false);
  expect(crew.read('../outside/notes.txt')).toBe('private words\n');
});

test('`directories` can be read and searched, never written', async () => {
  const crew = await startWorker();
  crew.write('../library/api.md', 'the answer\n');
  const moves = [reads('../library/api.md'), call('search', { pattern: 'answer', path: '../library' })];
  const task = { ...WRITABLE, directories: ['../library'] };
  const { results } = await play(crew, [...moves, writes('../library/api.md', 'x')], task);
  expect(results).toEqual([
    'the answer\n',
    `${crew.path('../library/api.md')}:1: the answer`,
    'Refused: it is outside the working directory.',
  ]);
});

test("writes keep to `owns`, and out of git's and agents' settings", async () => {
  const crew = await startWorker();
  const settings = ['.git/hooks/pre-commit', '.claude/settings.json', '.mcp.json', 'crewmesh.config.json'];
  const first = await play(
    crew,
    settings.map((path) => writes(path, 'x')),
    WRITABLE,
  );
  expect(first.results).toEqual(Array(4).fill("Refused: it is part of git's or an agent's settings."));

  const second = await play(crew, [writes('README.md', 'x'), writes('src/a.js', 'a\n')], { owns: ['src/**'] });
  expect(second.results).toEqual(['Refused: this task owns only src/**.', 'Wrote src/a.js.']);
  expect(crew.git('status', '--porcelain')).toBe('?? src/\n');
});

test("a writer's file tools and commands share one copy, and none of them touches the project", async () => {
  const crew = await startWorker({ files: { '.gitignore': 'node_modules\n', 'a.txt': 'old\n' } });
  for (const name of ['index', 'gone']) crew.write(`node_modules/dep/${name}.js`, 'old\n');
  const moves = [
    edits(crew.path('a.txt'), 'old', 'new'),
    edits('node_modules/dep/index.js', 'old', 'new'),
    runs('cat a.txt node_modules/dep/index.js; echo new > b.txt; cd node_modules/dep; rm gone.js; echo new > made.js'),
    call('search', { pattern: 'old|new' }),
    call('search', { pattern: 'old|new', path: 'node_modules/dep' }),
    reads('node_modules/dep/gone.js'),
  ];
  const { reply, results } = await play(crew, moves, { land: false });
  expect(reply.status).toBe('ready');
  expect(results[2]).toBe('Exit code 0.\nnew\nnew\n');
  expect(results.slice(3, 5).map((result) => result.split('\n').sort())).toEqual([
    ['a.txt:1: new', 'b.txt:1: new'],
    ['node_modules/dep/index.js:1: new', 'node_modules/dep/made.js:1: new'],
  ]);
  expect(results[5]).toMatch(/^Error/);
  expect(crew.git('status', '--porcelain')).toBe('');
  expect(readdirSync(crew.path('node_modules/dep')).map((name) => crew.read(`node_modules/dep/${name}`))).toEqual([
    'old\n',
    'old\n',
  ]);
});

test('a secrets file or an ignored one reaches the model only when `files` names it', async () => {
  const crew = await startWorker({ files: { '.env.example': 'TOKEN=\n', '.gitignore': '*.db\n' } });
  crew.write('.env', 'TOKEN=hunter2\n');
  crew.write('users.db', 'TOKEN=hunter2\n');
  crew.git('remote', 'add', 'origin', 'https://me:hunter2@git.invalid/a.git');
  symlinkSync('.env', crew.path('settings.txt'));
  symlinkSync('.env', crew.path('AGENTS.md'));
  const moves = [
    reads('.env'),
    reads('settings.txt'),
    reads('users.db'),
    reads('.git/config'),
    edits('.env', 'hunter', ''),
    writes('.env', ''),
  ];
  const { results } = await play(crew, [...moves, call('search', { pattern: 'TOKEN' })], WRITABLE);
  expect(results.at(-1)).toBe('.env.example:1: TOKEN=');
  expect(JSON.stringify(crew.model.requests)).not.toContain('hunter2');
  expect(crew.read('.env')).toBe('TOKEN=hunter2\n');

  expect((await play(crew, [reads('.env')], { files: ['.env'] })).results).toEqual(['TOKEN=hunter2\n']);
});

test("edits keep a file's line ends, byte order mark and mode, and take `$&` as text", async () => {
  const crew = await startWorker();
  crew.write('windows.txt', '\uFEFFone\r\ntwo\r\nthree\r\n');
  crew.write('mixed.txt', 'a\r\nb\nc\r\nd\n');
  crew.write('run.sh', '\uFEFFold\r\n', 0o755);
  const moves = [
    reads('windows.txt'),
    edits('windows.txt', 'one\ntwo', '1\n$&\n2'),
    edits('mixed.txt', 'c\n', 'x\ny\n'),
    writes('run.sh', 'new\nlines\n'),
  ];
  const { results } = await play(crew, moves, WRITABLE);
  expect(results[0]).toBe('one\ntwo\nthree\n');
  expect(crew.read('windows.txt')).toBe('\uFEFF1\r\n$&\r\n2\r\nthree\r\n');
  expect(crew.read('mixed.txt')).toBe('a\r\nb\nx\r\ny\r\nd\n');
  expect(crew.read('run.sh')).toBe('\uFEFFnew\r\nlines\r\n');
  expect(statSync(crew.path('run.sh')).mode & 0o777).toBe(0o755);
});

test('an edit that cannot be made says why and changes nothing', async () => {
  const files = {
    'sum.js': 'const a = 1;\nconst b = 1;\nfunction total(items) {\n  return 0;\n}\n',
    'latin.txt': Buffer.from('caf\xe9 noir', 'latin1'),
    'image.png': Buffer.from([137, 80, 0, 0]),
  };
  const crew = await startWorker({ files });
  const moves = [
    edits('sum.js', 'function totals(item) {', ''),
    edits('sum.js', 'b=1', ''),
    edits('sum.js', '= 1', '= 2'),
    edits('latin.txt', 'noir', 'blanc'),
    reads('image.png'),
    reads('missing.js'),
  ];
  const { results } = await play(crew, moves, WRITABLE);
  expect(results).toEqual([
    expect.stringContaining('nearest text, from line 3:\nfunction total(items) {'),
    expect.stringContaining('nearest text, from line 2:\nconst b = 1;'),
    expect.stringContaining('more than once'),
    expect.stringContaining('not UTF-8'),
    expect.stringContaining('binary'),
    expect.stringContaining('No such file'),
  ]);
  expect(crew.git('status', '--porcelain')).toBe('');
});

test('long output is capped and says how to get the rest', async () => {
  const lines = Array.from({ length: 3000 }, (_, at) => `line ${at + 1}\n`);
  const many = Array.from({ length: 300 }, (_, at) => [`deep/${'long-name-'.repeat(8)}${at}`, '']);
  const crew = await startWorker({ files: { 'long.txt': lines.join(''), ...Object.fromEntries(many) } });
  const rest = ({ results }) => reads('long.txt', /offset (\d+)/.exec(results[0])[1]);
  const moves = [
    reads('long.txt'),
    rest,
    call('search', { pattern: 'line' }),
    call('list_files', {}),
    runs('seq 99999'),
  ];
  const { results } = await play(crew, moves);

  expect(results[0].replace(/\[Lines.*$/, '') + results[1]).toBe(lines.join(''));
  expect(results[2]).toContain('Narrow the pattern');
  expect(results[3]).toMatch(/more files. Call list_files with a folder: deep/);
  expect(results[4]).toMatch(/^Exit code 0.\n1\n.*left out.*99999\n.*grep, head or tail/s);
  expect(Math.max(...results.map(({ length }) => length))).toBeLessThan(20_500);
});

test('read_file gives no more lines than `limit`', async () => {
  const crew = await startWorker({ files: { 'a.txt': 'one\ntwo\nthree\nfour\n' } });
  const moves = [
    { offset: 2, limit: 2 },
    { offset: 4, limit: '9' },
  ].map((range) => call('read_file', { path: 'a.txt', ...range }));
  expect((await play(crew, moves)).results).toEqual([
    'two\nthree\n[Lines 2-3 of 4. For the rest, call read_file with offset 4.]',
    'four\n',
  ]);
});

test('listing and searching leave out what git ignores, unless it is asked for', async () => {
  const files = { '.gitignore': 'dist/\n*.log\n', 'src/a.js': 'find(me)\n', 'src/.gitignore': '!keep.log\n' };
  const crew = await startWorker({ files });
  for (const path of ['dist/a.js', 'src/b.log', 'src/keep.log', 'node_modules/c/d.js']) crew.write(path, 'find(me)\n');
  const moves = [call('search', { pattern: '(?i)FIND(' }), call('list_files', { path: 'dist' })];
  const { results } = await play(crew, moves);
  expect(results).toEqual(['src/a.js:1: find(me)\nsrc/keep.log:1: find(me)', 'dist/a.js']);
});

test('a pattern that backtracks costs only the lines that it is stuck on, and holds up no other call', async () => {
  const stuck = `${'a'.repeat(60)}!\n`;
  const crew = await startWorker({ files: { 'few.txt': `${stuck}aaa\n`, 'many.txt': stuck.repeat(50) } });
  const searches = (path) => call('search', { pattern: '(a+)+$', path });
  const { results } = await play(crew, [searches('few.txt')]);
  expect(results).toEqual(['few.txt:1: [Not searched: matching took too long.]\nfew.txt:2: aaa']);

  crew.model.script = steps(searches('many.txt'), reportsResult);
  const job = { job_id: (await crew.ask({ background: true })).id };
  let [reply, answeredMeanwhile] = [undefined, 0];
  do {
    reply = await crew.call('check_job', job);
    if (reply.text.includes('search (a+)+$')) answeredMeanwhile++;
  } while (['queued', 'running'].includes(reply.status));
  expect(answeredMeanwhile).toBeGreaterThan(3);
  expect((await crew.call('wait_job', job)).text).toContain('Error: Matching took too long');
});

test('a leading .* finds its line in a minified file', async () => {
  const crew = await startWorker({ files: { 'a.min.js': `${'x'.repeat(300_000)}\n`, 'b.js': 'needle\n' } });
  expect((await play(crew, [call('search', { pattern: '.*needle.*' })])).results).toEqual(['b.js:1: needle']);
});

test("the placeholder of a trimmed call never replaces a file's text", async () => {
  const crew = await startWorker();
  const placeholder = '[dropped to save room]';
  await play(crew, [writes('README.md', placeholder), edits('README.md', 'project', placeholder)], WRITABLE);
  expect(crew.read('README.md')).toBe('# A project\n');
});

test("the model gets the project's instructions, the profile's and the contract", async () => {
  const files = { 'AGENTS.md': 'Use tabs.', 'CLAUDE.md': '@AGENTS.md', 'app/GEMINI.md': 'No classes.' };
  const crew = await startWorker({ files, worker: { systemPrompt: 'Be terse.' } });
  await crew.ask({ working_directory: crew.path('app'), contract: 'export parse(text)' });
  const [{ body, prompt }] = crew.model.requests;
  expect(body.messages[0].content).toMatch(/Be terse.*Use tabs\..*No classes\./s);
  expect(prompt).toContain('export parse(text)');
});
