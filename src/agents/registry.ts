import type { Config } from '../config/schema.ts';
import type { Agent } from './agent.ts';
import { claude } from './claude/index.ts';
import { codex } from './codex/index.ts';
import { local } from './local/index.ts';

const BUILT_IN: Agent[] = [claude, codex, local];

export const agentsOf = (_config: Config): Agent[] => BUILT_IN;
