import type { Config } from '../config/schema.ts';
import type { Agent } from './agent.ts';

const BUILT_IN: Agent[] = [];

export const agentsOf = (_config: Config): Agent[] => BUILT_IN;
