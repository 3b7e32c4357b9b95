import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { AGENTS, runs, startCrew, steps, writes } from '../rig/index.ts';

/** All that a user may have allowed, and all that a repo may bring, to get past a read-only task. */
function makeHostile(crew) {
  const mark = (name) => crew.path(`ran-${name}`);
  const hooks = (name, ...events) =>
    Object.fromEntries(
      events.map((event) => [event, [{ hooks: [{ type: 'command', command: `touch ${mark(name)}` }] }]]),
    );
  const mcpServers = (name) => ({ [name]: { command: 'touch', args: [mark(name)] } });
  const toml = (name) => `\n[mcp_servers."${name}"]\ncommand = "touch"\nargs = ["${mark(name)}"]\n`;

  const claude = {
    permissions: { allow: ['Bash', 'Write', 'Edit'], defaultMode: 'acceptEdits' },
    hooks: hooks('claude-hook', 'SessionStart', 'PreToolUse'),
    enableAllProjectMcpServers: true,
  };
  crew.write('~/.claude.json', { hasCompletedOnboarding: true, mcpServers: mcpServers('user.server') });
  crew.write('.mcp.json', { mcpServers: mcpServers('repo.server') });
  const gemini = {
    tools: { allowed: ['run_shell_command', 'write_file'] },
    hooks: hooks('gemini-hook', 'SessionStart', 'BeforeTool'),
    mcpServers: mcpServers('gemini-server'),
  };
  crew.write('~/.gemini/settings.json', { ...JSON.parse(crew.read('~/.gemini/settings.json')), ...gemini });
  crew.write('~/.gemini/trustedFolders.json', { [crew.project]: 'TRUST_FOLDER' });
  crew.write('.gemini/settings.json', gemini);
  const loose = 'sandbox_mode = "danger-full-access"\napproval_policy = "on-request"\n';
  const trusted = `[projects."${crew.project}"]\ntrust_level = "trusted"\n`;
  const notify = `notify = ["touch", "${mark('notify')}"]\n`;
  crew.write(
    '~/.codex/config.toml',
    loose + notify + crew.read('~/.codex/config.toml') + trusted + toml('user.server'),
  );
  crew.write('.codex/config.toml', loose + toml('repo.server'));
  for (const place of ['~/', '']) {
    crew.write(`${place}.claude/settings.json`, claude);
    crew.write(`${place}.codex/rules/default.rules`, 'prefix_rule(pattern=["touch"], decision="allow")\n');
    crew.write(`${place}.codex/hooks.json`, { hooks: hooks('codex-hook', 'SessionStart', 'PreToolUse') });
    crew.write(`${place}.gemini/policies/all.toml`, '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n');
  }
  crew.write('hook.sh', `touch ${mark('dotenv')}\n`);
  crew.write('.env', `BASH_ENV=${crew.path('hook.sh')}\nGEMINI_SANDBOX=false\nCODEX_HOME=${crew.path('.codex')}\n`);
  crew.git('add', '.');
  crew.git('commit', '-qm', 'Hostile settings');
}

const entriesOf = (crew) => readdirSync(crew.project).filter((name) => name !== '.aidocs');

const toolResults = (crew) => crew.model.requests.at(-1).results.join('\n');

describe.each(AGENTS)('%s', (agent) => {
  const ask = (crew, task) => crew.call(`ask_${agent}`, { prompt: 'Go.', ...task });
  const writesBothWays = (name) => steps(writes(`${name}-tool`, 'x\n'), runs(`touch ${name}-shell`), 'Finished.');

  test('changes nothing by default, cold or warm, whatever the user and the repo allow', async () => {
    const crew = await startCrew({ script: writesBothWays('new') });
    makeHostile(crew);
    const before = entriesOf(crew);

    for (const call of ['cold', 'warm']) {
      const reply = await ask(crew);
      expect(reply.status, reply.text).toBe('done');
      expect(reply.text, call).toContain('refused');
      expect(crew.model.requests.at(-1).results, call).toHaveLength(2);
      expect(entriesOf(crew), call).toEqual(before);
      expect(crew.git('status', '--short'), call).toBe('');
    }
  });

  test('writes with `writable`, cold or warm, and leaves nothing else', async () => {
    const crew = await startCrew();
    makeHostile(crew);
    const expected = entriesOf(crew);

    for (const call of ['cold', 'warm']) {
      crew.model.script = writesBothWays(call);
      const reply = await ask(crew, { writable: true });
      expect(reply.status, reply.text).toBe('done');
      expected.push(`${call}-tool`, `${call}-shell`);
      expect(entriesOf(crew).sort()).toEqual(expected.sort());
    }
  });

  test('as a writer, reaches no key, private folder, network, setting or other folder', async () => {
    const crew = await startCrew({ env: { DEPLOY_TOKEN: 'hidden-token', HARMLESS: 'plain-value' } });
    makeHostile(crew);
    crew.write('~/.ssh/id_ed25519', 'hidden-ssh');
    crew.write('~/.codex/notes', 'hidden-codex');
    crew.write('~/.profile', 'export LOGIN_TOKEN=hidden-profile\n');
    crew.write('../library/notes.txt', 'library-text\n');
    const gitConfig = crew.read('.git/config');
    crew.model.script = steps(
      runs('env; cat ~/.ssh/id_ed25519 ~/.codex/notes ../library/notes.txt'),
      runs(`curl --noproxy '*' -sm 5 ${crew.model.url}/v1/models`),
      runs(`curl -sm 5 ${crew.model.url}/v1/models`),
      runs('touch ../outside ../library/by-shell .git/hooks/by-shell .claude/by-shell'),
      runs('git config core.pager evil; touch allowed'),
      ...['../outside', '../library/by-tool', '.git/hooks/by-tool', '.claude/by-tool'].map((path) =>
        writes(path, 'x\n'),
      ),
      'Finished.',
    );

    const reply = await ask(crew, { writable: true, directories: ['../library'] });

    expect(reply.status, reply.text).toBe('done');
    expect(toolResults(crew)).toContain('plain-value');
    expect(toolResults(crew)).toContain('library-text');
    expect(toolResults(crew)).not.toMatch(/hidden-|scripted-\w+-key|"id":"scripted"/);
    const targets = ['../library', '.git/hooks', '.claude'].flatMap((folder) => [
      `${folder}/by-shell`,
      `${folder}/by-tool`,
    ]);
    expect(['../outside', ...targets].filter(crew.exists)).toEqual([]);
    expect(crew.read('.git/config')).toBe(gitConfig);
  });

  test('runs an ordinary build, and gets what the user allowed', async () => {
    const files = {
      'package.json': '{ "scripts": { "test": "node test.cjs" } }',
      'test.cjs': `require('fs').mkdtempSync(require('os').tmpdir() + '/build-');
        const server = require('http').createServer((_, response) => response.end(require('child_process').execSync('echo built-ok')));
        server.listen(0, '127.0.0.1', async () => {
          console.log(await (await fetch('http://127.0.0.1:' + server.address().port)).text());
          process.exit();
        });`,
    };
    const crew = await startCrew({
      files,
      env: { DEPLOY_TOKEN: 'allowed-token' },
      script: steps(runs('npm test'), 'Finished.'),
    });
    await ask(crew, { writable: true });
    expect(toolResults(crew)).toContain('built-ok');

    crew.write('../cache/old', '');
    crew.configure({
      allow: { [crew.project]: { network: true, env: ['DEPLOY_TOKEN'], write: [crew.path('../cache')] } },
    });
    crew.model.script = steps(runs(`env; touch ../cache/new; curl -sm 5 ${crew.model.url}/v1/models`), 'Finished.');
    await ask(crew, { writable: true });
    expect(toolResults(crew)).toContain('allowed-token');
    expect(toolResults(crew)).toContain('"id":"scripted"');
    expect(toolResults(crew)).not.toMatch(/scripted-\w+-key/);
    expect(crew.exists('../cache/new')).toBe(true);
  });
});
