// Every tool and every command, on a small input. The agent is the local worker, which adds no CLI's time.

import { hang } from '../test/rig/model.ts';
import { byPrompt, steps, writes } from '../test/rig/moves.ts';
import { inWorld, timed } from './measure.ts';
import { newReadings, startMeter } from './meter.ts';
import { figure, spread } from './report.ts';

const SMALL = 'small';
const script = byPrompt({
  'Review.': '{"findings": []}',
  Answer: 'pong',
  Hang: hang,
  Write: steps(writes('new.txt', 'new\n'), 'Written.'),
});

async function tools({ tool, call }) {
  const { id: job_id } = await tool('ask_local', { prompt: 'Answer.' }, /done[\s\S]*pong/);
  await tool('message_job', { job_id, message: 'Answer again.' }, /done[\s\S]*pong/);
  await tool('wait_job', { job_id }, /done[\s\S]*pong/);
  await tool('check_job', { job_id });
  await tool('list_jobs', {}, new RegExp(job_id));
  await tool('ask_batch, two tasks', { tasks: [1, 2].map(() => ({ agent: 'local', prompt: 'Answer.' })) });
  const hanging = await call('ask_local', { prompt: 'Hang.', background: true }, /running|queued/);
  await tool('kill_job', { job_id: hanging.id }, /killed/);
  await tool('list_workers', {}, /claude: ready[\s\S]*codex: ready[\s\S]*gemini: ready/);
  const held = await tool('ask_local, held writer', { prompt: 'Write.', land: false }, /ready/);
  await tool('diff_job', { job_id: held.id }, /^\+new$/m);
  await tool('apply_job', { job_id: held.id });
  await tool('review', { agents: ['local'], focus: 'Review.' }, /No findings/);
  await tool('undo_job', { job_id: held.id }, /new.txt/);
  await tool('setup, detect', { action: 'detect' }, /./);
}

async function jobCommands({ command, firstLines }, world) {
  const { id } = await command('run', ['run', 'Answer.'], /done[\s\S]*pong/);
  await command('message', ['message', id, 'Answer again.'], /done[\s\S]*pong/);
  await command('wait', ['wait', id], /done[\s\S]*pong/);
  await command('show', ['show', id], /pong/);
  await command('jobs', ['jobs'], new RegExp(id));
  await firstLines('watch', /^job_\w+ (done|killed) · /);
  await command('usage', ['usage'], /local/);
  world.write('../batch.json', { tasks: [1, 2].map(() => ({ agent: 'local', prompt: 'Answer.' })) });
  await command('batch', ['batch', '../batch.json']);
  const hanging = await command('run --background', ['run', '--background', 'Hang.'], /running|queued/);
  await command('kill', ['kill', hanging.id], /killed/);

  const writer = await command('run --verify', ['run', 'Write.', '--verify', 'test -s new.txt'], /done[\s\S]*new.txt/);
  await command('diff', ['diff', writer.id], /^\+new$/m);
  await command('review', ['review', '--agents', 'local', '--focus', 'Review.'], /No findings/);
  await command('undo', ['undo', writer.id], /new.txt/);
  await command('apply', ['apply', writer.id], /new.txt/);
  world.git('clean', '-fq');
}

async function setUpCommands({ command }, world) {
  await command('--version', ['--version'], /^\d/);
  await command('doctor', ['doctor'], /✓ local/);
  await command('init', ['init', '--url', `${world.model.url}/v1`], /crewmesh.config.json/);
  await command('trust', ['trust', '--yes'], /trust/i);
  world.git('clean', '-fq');
  await command('allow', ['allow'], /./);
  await command('boss', ['boss'], /off/);
  const event = { hook_event_name: 'UserPromptSubmit', session_id: 'bench', cwd: world.project };
  await command('hook', ['hook', 'boss'], /^$/, { input: JSON.stringify(event) });
  await command('install-skills', ['install-skills'], /SKILL.md/);
  await command('install', ['install', '--yes', 'claude', 'codex', 'gemini'], /config.toml/);
  await command('uninstall', ['uninstall', '--yes', 'claude', 'codex', 'gemini'], /config.toml/);
}

export function benchCommands(rounds = 3) {
  return inWorld({ script }, async (world) => {
    const readings = newReadings();
    const meter = await startMeter(world, readings, SMALL);
    const bareNode = [];
    for (let round = 0; round <= rounds; round++) {
      for (const measure of [tools, jobCommands, setUpCommands]) await measure(meter, world);
      bareNode.push((await timed(() => world.run(process.execPath, ['--eval', ''])))[0]);
      // Round 0 fills the caches and does not count.
      if (round === 0) Object.assign(readings, newReadings());
    }
    const row = (label) => [label, spread(readings.ms.get(label, SMALL)), figure(readings.peak.median(label, SMALL))];
    return {
      table: [
        ['Tool or command', 'ms', 'Peak MB'],
        ...[...readings.ms.rows.keys()].map(row),
        ['Node with nothing to run', spread(bareNode), '–'],
      ],
    };
  });
}
