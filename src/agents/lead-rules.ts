import { forbidsRead as claudeForbids } from './claude/settings.ts';
import { forbidsRead as geminiForbids } from './gemini/user-policy.ts';

/**
 * Whether the deny rules of a lead's own host forbid it to read `path`, so that it must not get at it through a job.
 * Both paths are absolute. Any host but `claude` and `gemini` has no such rules that can be read here.
 */
export async function leadForbidsRead(host: string | undefined, project: string, path: string): Promise<boolean> {
  if (host === 'claude') return claudeForbids(project, path);
  return host === 'gemini' && geminiForbids(project, path);
}

/** The same as a test of paths, for a lead whose host has such rules. */
export const forbiddenTo = (lead?: {
  host: string;
  project: string;
}): ((path: string) => Promise<boolean>) | undefined =>
  lead && ['claude', 'gemini'].includes(lead.host)
    ? (path) => leadForbidsRead(lead.host, lead.project, path)
    : undefined;
