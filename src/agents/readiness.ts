import type { LoadedConfig } from '../config/load.ts';
import type { Readiness } from './agent.ts';
import { agentsOf, isListed } from './registry.ts';

interface Checked extends Readiness {
  name: string;
  /** Set for a profile: the agent that it runs on. */
  agent?: string;
}

/** Every listed agent, then every profile, checked at once and at no cost. */
export function checkAgents(config: LoadedConfig, { quick = false } = {}): Promise<Checked[]> {
  const agents = agentsOf(config);
  const ofAgents = agents
    .filter(isListed)
    .map(async (agent) => ({ name: agent.name, ...(await agent.check(config, undefined, quick)) }));
  const ofProfiles = Object.entries(config.workers).map(async ([name, profile]) => {
    const agent = 'agent' in profile ? profile.agent : 'local';
    const readiness = await agents.find((known) => known.name === agent)?.check(config, profile, quick);
    return {
      name,
      agent,
      ...(readiness ?? { ready: false, detail: `No agent is called ${agent}. Correct the config.` }),
    };
  });
  return Promise.all([...ofAgents, ...ofProfiles]);
}
