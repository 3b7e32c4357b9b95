// Tries one set-up: each agent breaks the code and runs the tests, then mends it and runs them again.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { writes } from '../test/rig/moves.ts';
import { openSetup } from './user.ts';

/** As long as "hello", so that a cache which goes by size cannot tell. */
const BROKEN = 'adieu';
const LONG_MS = 600_000;

/** What CREWMESH_SANDBOX_WITHOUT is for each kind of copy. */
export const COPIES = { mounted: '', cloned: 'overlays', moved: 'mounts', 'moved-cloned': 'mounts,overlays' };

const call = (name, input) => ({ calls: [{ name, input }] });

// A model is a generator here: it yields a reply, and is given the request that follows.

async function* save(request, path, content) {
  // Claude Code overwrites no file that it has not read.
  if (request.agent === 'claude') yield call('Read', { file_path: path });
  yield writes(path, content)(request);
}

async function* shell({ agent }, check) {
  const command = `${check}; echo "[exit $?]"`;
  const start = {
    claude: call('Bash', { command, timeout: LONG_MS }),
    codex: call('exec_command', { cmd: command, yield_time_ms: 30_000 }),
    gemini: call('run_shell_command', { command }),
    local: call('run', { command }),
  };
  let output = '';
  for (let reply = start[agent]; reply; ) {
    const result = (yield reply).results.at(-1);
    output += result;
    // Codex hands back a command that is still running.
    const [, session] = /running with session ID (\d+)/.exec(result) ?? [];
    reply = session && call('write_stdin', { session_id: Number(session), chars: '', yield_time_ms: 30_000 });
  }
  return { passed: output.includes('[exit 0]'), output };
}

/** Records in `seen` what each run of the check gave. With `verifies`, it first hands in the broken code. */
async function* model(request, { source, check }, { code, verifies, seen }) {
  yield* save(request, source, code.broken);
  seen['broken code in the shell'] = yield* shell(request, check);
  if (verifies) {
    seen['broken code in verify'] = { passed: true, output: '' };
    const { prompt } = yield 'Finished.';
    seen['broken code in verify'] = { passed: false, output: prompt };
  }
  yield* save(request, source, code.sound);
  seen['sound code in the shell'] = yield* shell(request, check);
  for (;;) yield 'Finished.';
}

const SAYS_WHAT_TO_DO = /private copy cannot be at the project's own path.*worktree/s;

/** One job. Its verdict is `passes`, `fails`, `passes falsely` or `says what to do`. */
async function tryAgent({ world, folder }, host, setup, agent, verifies) {
  const path = join(folder, setup.source);
  const original = readFileSync(path, 'utf8');
  const code = { broken: original.replace('hello', BROKEN), sound: original.replace('hello', 'hello!') };
  const seen = {};
  let playing;
  world.model.script = async (request) => {
    playing ??= model(request, setup, { code, verifies, seen });
    return (await playing.next(request)).value;
  };
  const reply = await host.call(`ask_${agent}`, {
    prompt: 'Change the greeting.',
    writable: true,
    ...(verifies && { verify: setup.check }),
  });
  let { text, status } = reply;
  while (status === 'running' || status === 'queued')
    ({ text, status } = await host.call('wait_job', { job_id: reply.id }));

  if (verifies && status === 'verify_failed' && seen['broken code in verify']?.passed) {
    seen['broken code in verify'] = { passed: false, output: text };
  }
  const broken = Object.entries(seen).filter(([what]) => what.startsWith('broken'));
  const landed = readFileSync(path, 'utf8');
  const falsely = broken.find(([what, { passed }]) => passed && (what.endsWith('shell') || landed.includes(BROKEN)));
  if (falsely) return { verdict: 'passes falsely', detail: `${falsely[0]} passed\n${falsely[1].output}\n${text}` };
  if (status === 'verify_failed' && SAYS_WHAT_TO_DO.test(text)) return { verdict: 'says what to do', detail: text };

  const fails = (detail) => ({ verdict: 'fails', detail });
  const amiss = broken.find(([, { output }]) => !output.includes(BROKEN));
  if (amiss) return fails(`${amiss[0]} failed, but not in its test\n${amiss[1].output}\n${text}`);
  const sound = seen['sound code in the shell'];
  if (!sound?.passed) return fails(`sound code failed in the shell\n${sound?.output ?? text}`);
  if (status !== 'done' || landed !== code.sound) return fails(`sound code did not land\n${text}`);
  return { verdict: 'passes' };
}

/**
 * Gives { copy, agent, verdict, detail } for each kind of copy and each agent. Verify does not depend on the agent, so
 * only the first is given one. If that says what to do, the others have only to fail on broken code.
 */
export async function* trySetup(setup, { agents, copies }) {
  const user = await openSetup(setup);
  try {
    for (const copy of copies) {
      const host = await user.connect({ CREWMESH_SANDBOX_WITHOUT: COPIES[copy] });
      let first;
      for (const agent of agents) {
        const result = await tryAgent(user, host, setup, agent, !first);
        first ??= result;
        const isExplained = first.verdict === 'says what to do' && result.verdict === 'fails';
        yield { copy, agent, ...(isExplained ? first : result) };
      }
      await host.close();
      // What landed passes for the user too, and no job has spoiled their build.
      await user.check();
    }
  } finally {
    await user.world.close();
  }
}
