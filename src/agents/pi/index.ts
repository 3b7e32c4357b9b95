import { findProgram } from '../../system/programs.ts';
import type { Agent } from '../agent.ts';
import { openAndCheck } from '../process/connecting.ts';
import { connectPi } from './connection.ts';
import { PI } from './launch.ts';

export const pi: Agent = {
  name: 'pi',
  title: PI.title,
  strength: 'A small, quick agent on any model.',
  ownFields: {},
  isListed: () => findProgram(PI.program) !== undefined,
  ...openAndCheck(PI.title, connectPi),
};
