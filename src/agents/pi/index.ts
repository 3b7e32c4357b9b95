import { findProgram } from '../../system/programs.ts';
import type { Agent, Readiness } from '../agent.ts';
import { tooOld, versionOf } from '../process/cli.ts';
import { openAndCheck } from '../process/connecting.ts';
import { connectPi } from './connection.ts';
import { PI } from './launch.ts';

const { open, check } = openAndCheck(PI.title, connectPi);

export const pi: Agent = {
  name: 'pi',
  title: PI.title,
  strength: 'A small, quick agent on any model.',
  ownFields: {},
  isListed: () => findProgram(PI.program) !== undefined,
  open,
  async check(config, profile): Promise<Readiness> {
    const program = findProgram(PI.program);
    const [checked, version] = await Promise.all([check(config, profile), program ? versionOf(program) : '']);
    const error = tooOld(PI, version);
    if (error) return { ready: false, detail: error.message };
    return checked.ready ? { ...checked, detail: `${version}, opens a session` } : checked;
  },
};
