import { expect, onTestFinished, test, vi } from 'vitest';
import { denyRulesOf } from '../../src/agents/lead-rules.ts';
import { denyTest } from '../../src/sandbox/denied.ts';
import { startWorld } from '../rig/index.ts';

async function forbidden(world, host, paths) {
  vi.stubEnv('HOME', world.home);
  for (const name of ['CLAUDE_CONFIG_DIR', 'GEMINI_CLI_HOME']) vi.stubEnv(name, undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  const isDenied = denyTest(await denyRulesOf(host, world.project));
  return paths.filter((path) => isDenied(world.path(path)));
}

test("Claude Code's deny rules count in each form that they take", async () => {
  const world = await startWorld({ git: false });
  const deny = ['Read(/top.txt)', 'Read(./vault/**)', 'Read(*.csv)', 'Read(!open.csv)', 'Edit(README.md)'];
  world.write('.claude/settings.json', { permissions: { deny } });
  world.write('~/.claude/settings.json', { permissions: { deny: ['Read(~/diary/**)', `Read(/${world.root}/other)`] } });
  const closed = ['top.txt', 'vault', 'vault/a/b', 'a/pay.csv', '~/diary/today', '../other/a.js'];
  const open = ['a/top.txt', 'open.csv', 'README.md', '~/notes', '../another', '.'];

  expect(await forbidden(world, 'claude', [...closed, ...open])).toEqual(closed);
  expect(await forbidden(world, 'codex', closed)).toEqual([]);
});

test("Gemini CLI's policies count by their priority, and so does .geminiignore", async () => {
  const world = await startWorld({ git: false, files: { '.geminiignore': 'private/\n' } });
  const rule = (decision, priority, pattern) =>
    `[[rule]]\ntoolName = "read_file"\ndecision = "${decision}"\npriority = ${priority}\nargsPattern = '${pattern}'\n`;
  world.write('~/.gemini/policies/mine.toml', rule('deny', 10, '\\.csv"') + rule('allow', 20, 'open\\.csv"'));
  world.write('.gemini/policies/ours.toml', rule('deny', 10, '"file_path":"vault/'));
  const closed = ['private/a', 'pay.csv', '~/pay.csv', 'vault/a'];

  expect(await forbidden(world, 'gemini', [...closed, 'open.csv', 'README.md', '.'])).toEqual(closed);
});
