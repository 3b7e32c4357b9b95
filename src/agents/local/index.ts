import * as z from 'zod';
import type { Agent } from '../agent.ts';
import { openConversation } from './conversation.ts';
import { requireLocalWorker } from './profile.ts';

/** A tool loop in our own process, on any OpenAI-compatible server. All but this outline loads on first use. */
export const local: Agent = {
  name: 'local',
  title: 'Local worker',
  strength: 'Cheap: best for small, exactly specified tasks with a `verify` command.',
  ownFields: { contract: z.string().describe('Interfaces and rules that the work must keep to.') },
  backends: async (profile, config) =>
    (await import('./backends.ts')).backendsOf(requireLocalWorker(config, profile), config),
  contextTokens: async (profile, config) =>
    (await import('./setup/check.ts')).smallestContext(requireLocalWorker(config, profile), config),
  open: openConversation,
  check: async (config, profile) => (await import('./setup/check.ts')).checkWorker(config, profile),
};
