import type { Config } from '../config/schema.ts';
import type { Agent } from './agent.ts';
import { local } from './local/index.ts';

const BUILT_IN: Agent[] = [local];

export const agentsOf = (_config: Config): Agent[] => BUILT_IN;
