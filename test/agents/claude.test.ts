import { symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { reportsResult, runs, startCrew, steps, writes } from '../rig/index.ts';

const ask = (crew, task) => crew.call('ask_claude', { prompt: 'Go.', ...task });
const lastRequest = (crew) => crew.model.requests.at(-1);

test("takes the user's default model, key helper and deny rules from settings saved with a BOM and CRLF", async () => {
  const crew = await startCrew({
    env: { ANTHROPIC_API_KEY: undefined, CLAUDE_CODE_ENTRYPOINT: 'claude-vscode' },
    files: { 'private.txt': 'not-for-models' },
    script: steps({ calls: [{ name: 'Read', input: { file_path: 'private.txt' } }] }, reportsResult),
  });
  const settings = {
    model: 'their-model',
    apiKeyHelper: 'echo helper-key',
    permissions: { deny: ['Read(private.txt)'] },
  };
  crew.write('~/.claude/settings.json', `\uFEFF${JSON.stringify(settings, null, 2).replaceAll('\n', '\r\n')}`);

  const reply = await ask(crew);

  expect(reply).toMatchObject({ status: 'done', text: expect.stringContaining('denied') });
  expect(lastRequest(crew)).toMatchObject({ model: 'their-model', headers: { 'x-api-key': 'helper-key' } });
});

test('`allowed_tools` picks from what the rights allow', async () => {
  const crew = await startCrew();
  const offered = () => lastRequest(crew).tools.filter((name) => name !== 'DeferredToolPlaceholder');

  expect((await ask(crew, { allowed_tools: ['Read', 'WebFetch'] })).text).toContain('crewmesh allow network');
  expect(offered()).toEqual(['Read']);

  crew.model.script = steps(runs('touch by-shell'), writes('by-tool', 'x\n'), 'Finished.');
  await ask(crew, { allowed_tools: ['Bash'] });
  expect(crew.git('status', '--short')).toBe('');
  await ask(crew, { allowed_tools: ['Write'] });
  expect(crew.git('status', '--short')).toBe('?? by-tool\n');

  for (const name of ['Bash(git:*)', '--dangerously-skip-permissions', 'Agent']) {
    expect(await ask(crew, { allowed_tools: [name] })).toMatchObject({
      isError: true,
      text: expect.stringContaining('Pick whole tools'),
    });
  }
  expect((await ask(crew, { allowed_tools: ['Edit'], writable: false })).isError).toBe(true);
});

test('a command reaches the sandbox as it was written', async () => {
  const text = `it's "$HOME" \\ ! \`id\` 한글`;
  const crew = await startCrew({ script: steps(runs(`cat <<'END' | cat > out.txt\n${text}\nEND`), 'Finished.') });

  await ask(crew, { writable: true });

  expect(crew.read('out.txt')).toBe(`${text}\n`);
});

test('reads a lone AGENTS.md, but not through a link that leaves the project', async () => {
  const crew = await startCrew({ files: { 'AGENTS.md': 'shared-rule', 'app/index.js': '' } });
  crew.write('~/.ssh/id_ed25519', 'hidden-ssh');
  symlinkSync(crew.path('~/.ssh/id_ed25519'), crew.path('app/AGENTS.md'));

  await ask(crew, { working_directory: crew.path('app') });

  expect(JSON.stringify(lastRequest(crew).body)).toContain('shared-rule');
  expect(JSON.stringify(lastRequest(crew).body)).not.toContain('hidden-ssh');
});

test('a warm call sees a change to a file that CLAUDE.md imports', async () => {
  const crew = await startCrew({ files: { 'CLAUDE.md': 'See @docs/style.md\n', 'docs/style.md': 'first-rule' } });
  await ask(crew);
  crew.write('docs/style.md', 'second-rule');

  await ask(crew);

  expect(JSON.stringify(lastRequest(crew).body)).toContain('second-rule');
});

test('writes through no link that leaves the project, whether or not its target exists', async () => {
  const crew = await startCrew({
    script: steps(
      writes('out/new', 'x\n'),
      writes('dangling', 'x\n'),
      writes('hook', 'x\n'),
      writes('allowed', 'x\n'),
      'Finished.',
    ),
  });
  symlinkSync(crew.root, crew.path('out'));
  symlinkSync(crew.path('../target'), crew.path('dangling'));
  symlinkSync('.git/hooks/pre-commit', crew.path('hook'));

  expect((await ask(crew, { writable: true })).status).toBe('done');

  expect(['../new', '../target', '.git/hooks/pre-commit'].filter(crew.exists)).toEqual([]);
});
