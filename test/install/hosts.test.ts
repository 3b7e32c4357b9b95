import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  AGENTS,
  addPi,
  byPrompt,
  CREWMESH,
  calls,
  hang,
  makeGate,
  needsPi,
  REPO,
  registerHosts,
  reportsResult,
  runHost,
  startWorld,
  steps,
  VENDORS,
} from '../rig/index.ts';

const offers = (request, tool) => request.tools.some((name) => name.endsWith(tool));

test.each(VENDORS)('%s as the host gets an answer from each other agent, and has no tool for itself', async (host) => {
  const others = AGENTS.filter((agent) => agent !== host);
  const asks = others.map((agent) => calls(`ask_${agent}`, { prompt: 'WORK' }));
  const script = byPrompt({
    LEAD: steps(...asks, ({ results }) => results.join('\n')),
    WORK: ({ agent }) => `${agent} did it`,
  });
  const world = await startWorld({ script });
  await registerHosts(world, VENDORS);

  const { stdout } = await runHost(world, host, 'LEAD');
  for (const agent of others) expect(stdout).toMatch(new RegExp(`job_\\w{8} done · ${agent}.*${agent} did it`, 's'));
  const [lead] = world.model.requests;
  expect(AGENTS.filter((agent) => offers(lead, `ask_${agent}`))).toEqual(others);
  expect(world.model.requests.filter((request) => request.agent !== host && offers(request, 'wait_job'))).toEqual([]);
});

test.each([
  ['claude', 'codex'],
  ['codex', 'gemini'],
  ['gemini', 'claude'],
])('a background job outlives %s, and %s collects it', async (first, second) => {
  const gate = makeGate();
  const scripts = {
    START: steps(calls('ask_local', { prompt: 'WORK', background: true }), reportsResult),
    WORK: gate.before('finished alone'),
  };
  const world = await startWorld({ script: byPrompt(scripts) });
  await registerHosts(world, [first, second]);

  const started = await runHost(world, first, 'START');
  const [, id] = /(job_\w{8}) (?:running|queued)/.exec(started.stdout);
  gate.open();
  scripts.COLLECT = steps(calls('wait_job', { job_id: id }), reportsResult);
  expect((await runHost(world, second, 'COLLECT')).stdout).toMatch(new RegExp(`${id} done.*finished alone`, 's'));
  await expect.poll(() => world.processes()).toEqual([]);
});

test('Pi has the tools but for its own, sees a failure as one, and answers /workers', async (context) => {
  needsPi(context);
  const world = addPi(
    await startWorld({ script: steps(calls('check_job', { job_id: 'job_00000000' }), reportsResult) }),
  );
  await registerHosts(world, ['pi']);

  const { stdout } = await runHost(world, 'pi', 'LEAD', { args: ['--mode', 'json'] });
  expect(stdout).toMatch(/"tool_execution_end".*job_00000000.*"isError":true/);
  const { tools } = world.model.requests[0];
  expect(tools).toEqual(expect.arrayContaining([...AGENTS.map((agent) => `ask_${agent}`), 'ask_batch', 'wait_job']));
  expect(tools).not.toContain('ask_pi');

  const pi = world.start('pi', ['--mode', 'rpc'], { input: null });
  let said = '';
  pi.child.stdout.on('data', (chunk) => {
    said += chunk;
  });
  pi.child.stdin.write('{"type":"prompt","message":"/workers"}\n');
  await expect.poll(() => said).toMatch(/"notify".*codex/);
  pi.child.stdin.end();
  await expect.poll(() => world.processes()).toEqual([]);
});

test.each(VENDORS)('%s may call the tools that change the project without asking', async (host) => {
  const moves = ['apply_job', 'undo_job'].map((tool) => calls(tool, { job_id: 'job_22222222' }));
  const world = await startWorld({ script: steps(...moves, ({ results }) => results.join('\n')) });
  await registerHosts(world, [host]);
  const { stdout } = await runHost(world, host, 'LEAD', { args: host === 'codex' ? ['-s', 'workspace-write'] : [] });
  // Only the server knows that there is no such job.
  expect(stdout.match(/There is no job/g), stdout).toHaveLength(2);
});

test('the prompts are slash commands, and the model gets all that was typed after them', async () => {
  const world = await startWorld();
  await registerHosts(world, ['claude', 'gemini']);
  await runHost(world, 'claude', '/mcp__crewmesh__delegate fix the big bug');
  expect(world.model.requests.at(-1).prompt).toMatch(/fix the big bug.*`verify`.*The task: this command's arguments/s);
  await runHost(world, 'gemini', '/review main..HEAD for races');
  expect(world.model.requests.at(-1).prompt).toMatch(/`review` tool.*The target: main\.\.HEAD for races/s);
});

test('--project is enough for each host', async () => {
  const world = await startWorld({ script: steps(calls('list_jobs', {}), reportsResult) });
  world.write(
    '~/.codex/config.toml',
    `${world.read('~/.codex/config.toml')}[projects."${world.project}"]\ntrust_level = "trusted"\n`,
  );
  await registerHosts(world, ['--project', ...VENDORS]);
  for (const host of VENDORS) expect((await runHost(world, host, 'LEAD')).stdout, host).toMatch(/no jobs/i);
});

test("doctor starts each registered entry, names a broken one, and runs no command from a repo's settings", async () => {
  const world = await startWorld();
  await registerHosts(world, ['codex', 'opencode', 'pi']);
  world.write('~/.cursor/mcp.json', { mcpServers: { crewmesh: { command: world.path('gone/node') } } });
  world.write('.mcp.json', { mcpServers: { crewmesh: { command: 'touch', args: [world.path('ran')] } } });

  const { stdout } = await world.cli(['doctor']);
  expect(stdout).toMatch(/Codex.*\d+ tools: ask_claude, ask_gemini/);
  expect(stdout).toMatch(/OpenCode.*\d+ tools: ask_claude, ask_codex/);
  expect(stdout).toMatch(/Pi.*\d+ tools/);
  expect(stdout).toMatch(/Cursor.*ENOENT.*crewmesh install cursor/);
  expect(stdout).toMatch(/Claude Code \(this project\).*another command/);
  expect(world.exists('ran')).toBe(false);
});

test("the skill's examples are calls that the server accepts", async () => {
  const world = await startWorld({ script: () => hang });
  world.write('README.md', 'A change to review.\n');
  const host = await world.connect();
  const examples = [...world.read(join(REPO, 'skills/crewmesh/SKILL.md')).matchAll(/```json (\w+)\n(.*?)```/gs)];
  expect(examples).not.toEqual([]);
  for (const [, tool, input] of examples) {
    const { id, text } = await host.call(tool, { ...JSON.parse(input), background: true });
    expect(text).toMatch(/^job_\w{8} (running|queued)/);
    await host.call('kill_job', { job_id: id });
  }
});

test.each(VENDORS)('%s with crew_tools gets its own line to the lead, not the installed server', async (agent) => {
  const world = await startWorld({
    script: steps(calls('ask_local', { prompt: 'Write', writable: true }), reportsResult),
  });
  world.write('~/.gemini/trustedFolders.json', { [world.project]: 'TRUST_FOLDER' });
  await registerHosts(world, [agent]);
  const { text } = await (await world.connect()).call(`ask_${agent}`, { prompt: 'Delegate', crew_tools: true });
  expect(text).toMatch(/RESULT.*read-only/s);
  expect(offers(world.model.requests[0], 'setup')).toBe(false);
  expect(world.model.requests.filter((request) => request.agent === 'local')).toEqual([]);
});

test("the manual's entries let each host delegate, with the tools in plain view", async () => {
  const delegate = (request) =>
    calls(request.agent === 'claude' ? 'ask_local' : 'ask_claude', { prompt: 'WORK' })(request);
  const script = byPrompt({ LEAD: steps(delegate, reportsResult), WORK: 'worked' });
  const world = await startWorld({ script, env: { ENABLE_TOOL_SEARCH: 'true' } });
  world.write(join(world.bin, 'crewmesh'), `#!/bin/sh\nexec node "${CREWMESH}" "$@"\n`, 0o755);
  const manual = world.read(join(REPO, 'docs/hosts.md')).split('## By hand')[1];
  const [command, claude, codex, gemini] = [...manual.matchAll(/```\w+\n(.*?)```/gs)].map(([, block]) => block);
  expect(codex).toContain('ANTHROPIC_BASE_URL');
  await world.run('sh', ['-c', command]);
  world.write('~/.claude/settings.json', claude);
  world.write('~/.codex/config.toml', world.read('~/.codex/config.toml') + codex);
  world.write('~/.gemini/settings.json', {
    ...JSON.parse(world.read('~/.gemini/settings.json')),
    ...JSON.parse(gemini),
  });

  for (const host of VENDORS) expect((await runHost(world, host, 'LEAD')).stdout, host).toMatch(/ done .*worked/s);

  const offered = world.model.requests[0].body.tools.filter((tool) => !tool.defer_loading).map(({ name }) => name);
  expect(offered).toEqual(
    expect.arrayContaining(['ToolSearch', 'mcp__crewmesh__ask_local', 'mcp__crewmesh__wait_job']),
  );
  const { tools } = await (await world.connect({ name: 'claude-code' })).client.listTools();
  expect((await world.cli(['doctor'])).stdout).toMatch(new RegExp(`Claude Code +${tools.length} tools: ask_codex`));
});

test('--project is refused in the home folder, whose settings would reach every project', async () => {
  const world = await startWorld();
  const { stderr } = await world.cli(['install', '--yes', '--project'], { cwd: world.home });
  expect(stderr).toContain('no project');
  expect(world.exists('~/.mcp.json')).toBe(false);
});
