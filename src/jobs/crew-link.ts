import type { CrewLink } from '../agents/agent.ts';
import type { CrewMember } from './caller.ts';

export type OpenCrewLink = CrewLink & { close(): void };

/** The tools live a layer above the jobs that hand them out, so that layer fills this in. */
export const crewLinks: { open?: (member: CrewMember) => Promise<OpenCrewLink> } = {};
