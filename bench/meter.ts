// Times one tool call or one command, checks its result, and reads crewmesh's peak memory meanwhile.
import { once, setMaxListeners } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CREWMESH, parseReply } from '../test/rig/world.ts';
import { start } from './contenders.ts';
import { check, pause, peakIn, Samples, timed } from './measure.ts';

const PEAK_MEMORY = join(import.meta.dirname, 'peak-memory.cjs');
const RESET_PEAK = '5';

// The SDK's client adds a listener for each call that its pipe holds back.
setMaxListeners(0);

const statusOf = (pid) => readFileSync(`/proc/${pid}/status`, 'utf8');

const DONE = /^job_\w+ done/;

export const newReadings = () => ({ ms: new Samples(), peak: new Samples() });

/** Starts a server. Readings go into `column`, in a row for each label. `expected` is a pattern for the output. */
export async function startMeter(world, readings, column) {
  const host = await start(world);
  const { pid } = world.processes().find(({ command }) => command.endsWith('crewmesh.cjs serve'));
  await pause(world);

  function record(label, ms, status) {
    readings.ms.add(label, column, ms);
    readings.peak.add(label, column, peakIn(status));
  }

  async function inServer(label, work) {
    writeFileSync(`/proc/${pid}/clear_refs`, RESET_PEAK);
    const [ms, result] = await timed(work);
    record(label, ms, statusOf(pid));
    return result;
  }

  async function call(tool, input, expected = DONE) {
    const reply = await host.call(tool, input);
    check(expected.test(reply.text), tool, reply.text);
    return reply;
  }

  return {
    call,
    inServer,
    tool: (label, input, expected) => inServer(label, () => call(label.split(/[ ,]/)[0], input, expected)),
    /** For a command that runs until it is stopped. */
    async firstLines(name, expected) {
      const { child, done } = world.start(process.execPath, [CREWMESH, name]);
      const [ms, [lines]] = await timed(() => once(child.stdout, 'data'));
      record(`crewmesh ${name}, first lines`, ms, statusOf(child.pid));
      child.kill();
      check(expected.test((await done).stdout), `crewmesh ${name}`, String(lines));
    },
    async command(label, args, expected = DONE, options = {}) {
      const run = () => world.run(process.execPath, ['--require', PEAK_MEMORY, CREWMESH, ...args], options);
      const [ms, { code, stdout, stderr }] = await timed(run);
      check(code === 0 && expected.test(stdout), `crewmesh ${label}`, `exit ${code}\n${stdout}${stderr}`);
      record(`crewmesh ${label}`, ms, stderr);
      return parseReply(stdout);
    },
  };
}
