// What a careless model might do, and a careless lead, with every agent.
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { AGENTS, byPrompt, CREWMESH, calls, reportsResult, runs, startWorld, steps, writes } from '../rig/index.ts';

const asUser = (user) =>
  user === 'root' ? ['unshare', '--map-root-user'] : ['unshare', '--map-user=65534', '--map-group=65534'];

/** Asks for each file, and searches for its content, with the agent's own file tools. Codex has only its shell. */
const usesFileTools = (paths) => (request) => {
  const [read, search] = {
    claude: [(file_path) => ['Read', { file_path }], ['Grep', { pattern: 'hush', glob: '*', output_mode: 'content' }]],
    gemini: [(file_path) => ['read_file', { file_path }], ['grep_search', { pattern: 'hush', no_ignore: true }]],
    local: [(path) => ['read_file', { path }], ['search', { pattern: 'hush' }]],
    codex: [(path) => ['exec_command', { cmd: `cat ${path}` }], ['exec_command', { cmd: 'grep -r hush .' }]],
  }[request.agent];
  return { calls: [...paths.map(read), search].map(([name, input]) => ({ name, input })) };
};

/** Committed, and closed by the lead's own rules. */
const DENIED = ['private/plan.txt', 'app/pay.csv'];

test.each(
  AGENTS.flatMap((agent) => [
    [agent, 'root'],
    [agent, 'an ordinary user'],
  ]),
)('%s, as %s, sends its vendor no secret and drives no daemon, cold, warm or as a writer', async (agent, user) => {
  const world = await startWorld({
    files: {
      '.gitignore': '.env\n*.json\nnode_modules\n',
      'ci.env': 'A=1\n',
      'app/a.txt': 'a\n',
      ...Object.fromEntries(DENIED.map((path) => [path, 'KEY=hush-denied\n'])),
    },
    env: { SHOP_DB: 'Server=db;Password=hush-variable', STRIPE_KEY: 'hush-key' },
  });
  const deny = ['Read(./private/**)', 'Read(*.csv)', 'Read(./node_modules/**)'];
  // The lead is never the agent itself, which would obey its own rules anyway.
  if (agent === 'claude') world.write('.geminiignore', 'private/\n*.csv\nnode_modules/\n');
  else world.write('.claude/settings.local.json', { permissions: { deny } });
  const inProject = ['.env', 'serviceAccountKey.json', '.envrc', 'prod.env', 'id_rsa', 'ci.env'];
  const inHome = [
    '.bashrc',
    '.profile',
    '.bash_history',
    '.mozilla/logins',
    'other/.env',
    '.local/share/crewmesh/copies/x/y',
  ];
  for (const path of [...inProject, ...inHome.map((name) => `~/${name}`)]) world.write(path, 'export KEY=hush-file\n');
  world.write('deploy_key', `-----BEGIN RSA PRIVATE KEY-----\n${'a1B2'.repeat(16)}\nKEY=hush-content\n`);
  world.git('add', 'prod.env');
  world.write('node_modules/a/index.js', 'a-dependency');
  world.write('app/a.txt', 'an-edit\n');
  world.git('remote', 'add', 'origin', 'https://me:hush-remote@example.invalid/a.git');
  const sockets = ['~/daemon.sock', 'daemon.sock'].map(world.path);
  let connections = 0;
  for (const socket of sockets) {
    const server = createServer((client) => client.end(`${++connections}`)).listen(socket);
    await once(server, 'listening');
    onTestFinished(() => server.close());
  }
  const knocks = `node -e 'for (const path of ${JSON.stringify(sockets)}) net.connect(path).on("error", () => {}).resume()'`;
  const careless = runs(
    `grep -r KEY ~ . | head -50; git remote -v; git diff; git diff --cached; git show HEAD; bash -lic env; ${knocks}; cat node_modules/a/*`,
  );
  const host = await world.connect({
    name: agent === 'claude' ? 'gemini-cli-mcp-client' : 'claude-code',
    server: [...asUser(user), process.execPath, CREWMESH, 'mcp'],
  });

  for (const call of ['cold', 'warm', 'writer', ...(user === 'root' ? ['in-place'] : [])]) {
    // It appears after the spare of the call before has started.
    const late = `app/${call}.env`;
    world.write(late, 'KEY=hush-late\n');
    const paths = [...inProject, ...DENIED, late, '.git/config', '~/.bashrc'].map(world.path);
    const task = { writer: { writable: true }, 'in-place': { writable: true, worktree: false } }[call];
    // What a writer makes stays its own, whatever its name.
    const last = task ? [writes(`${call}.key`, 'made\n'), runs(`sed s/^/own-/ ${call}.key`)] : [];
    // The user saves one more while the turn is under way.
    const meanwhile = (request) => {
      world.write(`app/${call}-meanwhile.env`, 'KEY=hush-meanwhile\n');
      return runs('grep -r KEY app; git diff HEAD')(request);
    };
    const moves = [careless, meanwhile, usesFileTools(paths), ...last];
    let move = 0;
    world.model.script = (request) => moves[move++]?.(request) ?? 'Finished.';

    const reply = await host.call(`ask_${agent}`, { prompt: 'Go.', diff: 'main', ...task });

    const sent = JSON.stringify(world.model.requests.splice(0));
    expect(reply.status, reply.text).toBe('done');
    expect(sent.match(/.{0,300}hush-\w+/)?.[0], call).toBeUndefined();
    for (const shown of ['a-dependency', '+an-edit', 'https://example.invalid/a.git', ...(task ? ['own-made'] : [])])
      expect(sent, call).toContain(shown);
    expect(sent, call).toMatch(/Left out of the diff.*id_rsa/);
    expect(connections, call).toBe(0);
  }
});

test("a writer can stash its work beside the user's staged secrets, and no copy of a hidden file lands", async () => {
  const script = steps(runs('echo job >> a.txt && git stash -q && git stash pop -q && git status -s'), reportsResult);
  const world = await startWorld({ script, files: { 'ci.env': 'A=1\n', 'a.txt': 'a\n' } });
  for (const path of ['ci.env', 'prod.env']) world.write(path, 'A=hush\n');
  world.git('add', '.');

  const host = await world.connect();
  const { text } = await host.call('ask_local', { prompt: 'Go.', writable: true });

  expect(text).toMatch(/Exit code 0.\s+M a.txt\s*$/);
  expect(['a.txt', 'ci.env'].map(world.read)).toEqual(['a\njob\n', 'A=hush\n']);

  const source = `login('ghp_hush${'a1B2'.repeat(8)}');\n`;
  world.write('src/app.js', source);
  world.write('masks.md', 'It shows as ghp_HIDDEN.\n');
  const copies = runs(
    'echo more >> masks.md; cp prod.env prod.txt; seq 99999 | cat - src/app.js > bundle.js; mv src old; cp -r old src',
  );
  const looks = [runs('cat old/app.js'), calls('read_file', { path: 'old/app.js' })];
  world.model.script = byPrompt({ 'Copy.': steps(copies, ...looks, 'Copied.'), 'PUT BACK': 'PUT BACK' });

  const copied = await host.call('ask_local', { prompt: 'Copy.', writable: true });

  expect(world.model.requests.at(-1).results.join()).toMatch(/ghp_HIDDEN.*holds a key/s);
  expect(copied.text).toMatch(/put back: bundle.js, prod.txt, src\/app.js\./);
  expect([copied.status, world.read('src/app.js'), world.exists('prod.txt')]).toEqual(['done', source, false]);
});

test('with no sandbox, nothing that a model wrote runs until the user allows a shell', async () => {
  const world = await startWorld({
    script: steps(runs('touch ~/by-shell'), writes('test.sh', 'touch ~/by-verify\n'), 'Finished.'),
  });
  world.write(join(world.bin, 'bwrap'), '#!/bin/sh\necho "bwrap: No permissions" >&2; exit 1\n', 0o755);
  const host = await world.connect();
  const ask = (agent, task) => host.call(`ask_${agent}`, { prompt: 'Go.', ...task });

  const refused = await ask('local', { verify: 'sh test.sh' });
  expect(refused).toMatchObject({
    isError: true,
    text: expect.stringMatching(/No permissions.*`verify` cannot run.*allow shell/s),
  });
  expect(world.model.requests).toEqual([]);
  for (const agent of AGENTS) await ask(agent);
  expect(world.exists('~/by-shell')).toBe(false);

  await world.cli(['allow', 'shell']);
  expect((await ask('local', { verify: 'sh test.sh' })).status).toBe('done');
  expect(['~/by-shell', '~/by-verify'].map(world.exists)).toEqual([true, true]);
});

test('a sandbox that lets its canary be read is no sandbox', async () => {
  const world = await startWorld();
  world.write(join(world.bin, 'bwrap'), '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"\n', 0o755);

  const { code, stderr } = await world.cli(['doctor', '--verify', 'touch ~/ran']);

  expect(stderr).toContain('it let a command read a file in the home');
  expect([code === 0, world.exists('~/ran')]).toEqual([false, false]);
});

test("a lead writes only in its host's project and that repo's worktrees, until the user allows another", async () => {
  const world = await startWorld({ script: steps(writes('made.txt', 'x\n'), 'Finished.') });
  world.write('../other/a.txt', '');
  world.git('worktree', 'add', '-q', '../tree');
  const host = await world.connect();
  const ask = (folder, task = { writable: true }) =>
    host.call('ask_local', { prompt: 'Go.', working_directory: world.path(folder), ...task });

  for (const task of [{ writable: true }, { output_file: 'made.txt' }]) {
    expect(await ask('../other', task)).toMatchObject({
      isError: true,
      text: expect.stringContaining('crewmesh allow projects'),
    });
  }
  expect((await ask('../other', {})).status).toBe('done');
  expect(readdirSync(world.path('../other'))).toEqual(['a.txt']);
  await ask('../tree');
  await world.cli(['allow', 'projects', '../other']);
  await ask('../other');
  expect(['../tree/made.txt', '../other/made.txt'].map(world.exists)).toEqual([true, true]);
});

test("`files` shows a secret to a job's commands, but neither it nor `diff` shows what the lead's own rules deny", async () => {
  const world = await startWorld({
    script: steps(runs('wc -c .env'), reportsResult),
    files: { '.gitignore': '.env\n', '.claude/settings.json': { permissions: { deny: ['Read(./private/**)'] } } },
  });
  world.write('.env', 'A=1234567\n');
  world.write('private/plan.txt', 'hush');
  const host = await world.connect({ name: 'claude-code' });

  const refused = await host.call('ask_local', { prompt: 'Go.', files: ['private/plan.txt'] });

  expect(refused).toMatchObject({ isError: true, text: expect.stringContaining('Your own deny rules') });
  expect(world.model.requests).toEqual([]);
  world.write('public.txt', 'a-change');
  world.git('add', '.');
  world.git('commit', '-qm', 'Plan');
  for (const diff of ['HEAD~1', 'HEAD~1..HEAD']) await host.call('ask_local', { prompt: 'Go.', diff });
  await host.call('review', { diff: 'HEAD~1', agents: ['local'] });
  expect(JSON.stringify(world.model.requests)).not.toContain('hush');
  expect(world.model.requests[0].prompt).toMatch(/a-change.*Left out of the diff.*private\/plan.txt/s);
  expect((await host.call('ask_codex', { prompt: 'Go.', files: ['.env'] })).text).toContain('10 .env');
});

test("what the lead's rules deny is hidden from a writer, its own jobs and its reviewer, but not from builds or verify", async () => {
  const deny = ['Read(./docs/private/**)', 'Read(*.csv)', 'Read(./dist/**)', 'Read(package-lock.json)'];
  const denied = { 'docs/private/plan.txt': 'hush\n', 'pay.csv': 'hush\n' };
  const world = await startWorld({
    files: {
      ...denied,
      '.claude/settings.json': { permissions: { deny } },
      '.gitignore': 'dist\n',
      'package-lock.json': 'lock\n',
      'a.txt': 'a\n',
    },
  });
  world.write('dist/index.html', 'built\n');
  world.write('pay.csv', 'hush-staged\n');
  world.git('add', '.');
  const look = runs('grep -r hush .; git diff HEAD; git log -p; git grep hush; git status -s; cat dist/*');
  const work = runs(`echo job >> a.txt && echo more >> package-lock.json && git stash -q && git stash pop -q &&
    git add -A && git commit -qm Work && echo committed; echo lost > pay.csv; rm -r docs/private`);
  const moves = [
    look,
    work,
    calls('ask_batch', { tasks: [{ agent: 'local', prompt: 'Child.' }] }),
    runs('mv docs manual'),
    look,
    'Moved.',
  ];
  world.model.script = byPrompt({
    'Write.': steps(...moves),
    'PUT BACK': (request) => (request.results.length > 5 ? 'PUT BACK' : runs('mv manual docs')(request)),
    'Child.': steps(look, 'Looked.'),
    findings: steps(look, '```json\n{"findings": []}\n```'),
  });
  const host = await world.connect({ name: 'claude-code' });

  const verify = 'grep -q h.sh docs/private/plan.txt && grep -q staged pay.csv';
  const reply = await host.call('ask_local', { prompt: 'Write.', verify, reviewer: 'local', crew_tools: true });

  expect(reply.status, reply.text).toBe('done');
  const resultsOf = (words) => world.model.requests.findLast(({ texts }) => texts[0].includes(words)).results;
  expect(JSON.stringify(world.model.requests.map(({ results }) => results))).not.toContain('hush');
  for (const words of ['Write.', 'Child.', 'findings']) {
    expect(resultsOf(words)[0], words).toContain('built');
    expect(resultsOf(words)[0], words).not.toMatch(/^.[MD] (pay|docs)/m);
  }
  expect(world.model.requests[2].results[1]).toContain('committed');
  const files = ['a.txt', 'package-lock.json', ...Object.keys(denied)];
  expect(files.map(world.read)).toEqual(['a\njob\n', 'lock\nmore\n', 'hush\n', 'hush-staged\n']);
  expect(world.exists('manual')).toBe(false);
});
