import type { Socket } from 'node:net';
import { join } from 'node:path';
import type { Caller, CrewMember, Jobs, OpenCrewLink } from '../jobs/index.ts';
import { launcherScript } from '../system/locations.ts';
import { ownFolder } from '../system/owner.ts';
import { grantAccess } from '../system/socket-server.ts';
import { memberLimits } from './host.ts';
import { serveMcp } from './server.ts';
import { callTool, listTools } from './toolbox.ts';

/** The tools of an agent with `crew_tools`. Its access file is all that it has to say who it is. */
export async function openCrewLink(jobs: Jobs, member: CrewMember): Promise<OpenCrewLink> {
  const { id, agent, spec } = member.run.record;
  const caller: Caller = {
    name: id,
    agent,
    project: member.folder,
    writableRoots: spec.rights.write ? [member.folder] : [],
    member,
    openCrewLink: (child) => openCrewLink(jobs, child),
  };
  const limits = memberLimits(agent);
  const sockets = new Set<Socket>();
  const accessFile = join(ownFolder('crew'), id);
  const revokeAccess = grantAccess(accessFile, (socket) => {
    sockets.add(socket);
    void serveMcp(socket, socket, { jobs, caller: () => caller, limits: () => limits });
  });
  return {
    command: process.execPath,
    args: [launcherScript(), 'crew', accessFile],
    tools: listTools(caller),
    call: (name, input, signal) => callTool(name, input, { jobs, caller, signal, ...limits }),
    close() {
      revokeAccess();
      for (const socket of sockets) socket.destroy();
    },
  };
}
