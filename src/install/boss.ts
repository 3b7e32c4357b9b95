import { resolve } from 'node:path';
import { settingsFolder } from '../config/hosts.ts';
import { isInside } from '../system/files.ts';
import type { HookEvent } from './hook-event.ts';

const REMINDER =
  "Boss mode is on: plan, delegate and review, but do not edit files yourself. Hand each change to crewmesh's " +
  'ask_* tools or ask_batch, with `owns` and a `verify` command. The user ends this with `crewmesh boss off`.';

export async function isBossOn(): Promise<boolean> {
  const forced = process.env.CREWMESH_BOSS;
  if (forced) return /^(1|true|on|yes)$/i.test(forced);
  return (await import('../config/load.ts')).loadConfig().boss;
}

/** What Claude Code is to add to a prompt, or why it is to refuse an edit. */
export async function bossVerdict({
  hook_event_name: hookEventName,
  tool_input,
}: HookEvent): Promise<object | undefined> {
  // Its plans and memory are no part of the project.
  if (tool_input?.file_path && isInside(settingsFolder('claude'), resolve(tool_input.file_path))) return undefined;
  if (!(await isBossOn())) return undefined;
  const verdict =
    hookEventName === 'PreToolUse'
      ? { permissionDecision: 'deny', permissionDecisionReason: REMINDER }
      : { additionalContext: REMINDER };
  return { hookSpecificOutput: { hookEventName, ...verdict } };
}
