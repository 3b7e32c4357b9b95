import type { DenyRules } from '../sandbox/rights.ts';
import { readDenials as ofClaude } from './claude/settings.ts';
import { readDenials as ofGemini } from './gemini/user-policy.ts';

/** What a lead's own host, working in `project`, would refuse to read. Other hosts have no rules that can be read here. */
export async function denyRulesOf(host: string | undefined, project: string): Promise<DenyRules | undefined> {
  if (host === 'claude') return { lists: ofClaude(project) };
  return host === 'gemini' ? ofGemini(project) : undefined;
}
