import { advice, field } from '../../system/advice.ts';
import { CrewError } from '../../system/errors.ts';
import type { ConversationSetup } from '../agent.ts';

/** Each tool that a task may have, and the right that it takes. */
const TOOLS: Record<string, 'read' | 'write' | 'shell' | 'network'> = {
  Read: 'read',
  Grep: 'read',
  Glob: 'read',
  WebSearch: 'read',
  WebFetch: 'network',
  Bash: 'shell',
  Edit: 'write',
  Write: 'write',
  NotebookEdit: 'write',
};

export const isWritingTool = (name: string): boolean => TOOLS[name] === 'write';

/** What a refused call of this tool wanted. A command is known to be refused only by a failed write. */
export function accessOf(name: string): 'read' | 'write' | undefined {
  if (TOOLS[name] === 'read') return 'read';
  return isWritingTool(name) || name === 'Bash' ? 'write' : undefined;
}

export function rightsOfTools(picked: string[] = []): { write?: boolean; shell?: boolean } {
  const unknown = picked.find((name) => !Object.hasOwn(TOOLS, name));
  if (unknown !== undefined) {
    const choices = Object.keys(TOOLS).join(', ');
    throw new CrewError(
      'bad_input',
      advice`${field('allowed_tools')} names "${unknown}".`,
      `Pick whole tools from: ${choices}.`,
    );
  }
  return picked.length === 0 ? {} : { write: picked.some(isWritingTool) || undefined, shell: picked.includes('Bash') };
}

export function toolsFor({ rights, own }: ConversationSetup, hasShell: boolean): string[] {
  const granted = { read: true, write: rights.write, shell: hasShell, network: rights.allow.network };
  const isPicked = (name: string): boolean => !own.allowed_tools?.length || own.allowed_tools.includes(name);
  return Object.entries(TOOLS).flatMap(([name, right]) => (granted[right] && isPicked(name) ? [name] : []));
}
