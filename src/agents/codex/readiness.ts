import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkerProfile } from '../../config/schema.ts';
import type { Readiness } from '../agent.ts';
import { profileVariables } from '../process/cli.ts';
import { apiKeyOf } from './command.ts';
import type { RateLimits, Server } from './server.ts';

/** The plan's limits and models come from OpenAI's servers. Nobody should wait long for them. */
const ONLINE_LIMIT_MS = 3000;

function inTime<Result>(request: Promise<Result>): Promise<Result | undefined> {
  return Promise.race([request.catch(() => undefined), sleep(ONLINE_LIMIT_MS, undefined, { ref: false })]);
}

function loginOf({ account, userConfig }: Server, profile?: WorkerProfile): string {
  if (profileVariables(profile).OPENAI_BASE_URL) return "the profile's endpoint";
  if (!account) return `the provider ${userConfig.config.model_provider} in Codex's config`;
  if (account.type === 'chatgpt') return `ChatGPT ${account.planType} plan`;
  if (account.type === 'apiKey') return apiKeyOf(profile) ? 'CODEX_API_KEY' : 'the API key stored by `codex login`';
  return account.type;
}

function headroomOf(limits: RateLimits | undefined): Readiness['headroom'] {
  const [tightest] = [limits?.primary, limits?.secondary]
    .flatMap((window) => window ?? [])
    .map(({ usedPercent, resetsAt }) => ({
      percentLeft: Math.max(0, Math.round(100 - usedPercent)),
      resetsAt: resetsAt ? resetsAt * 1000 : undefined,
    }))
    .filter(({ resetsAt = Infinity }) => resetsAt > Date.now())
    .sort((a, b) => a.percentLeft - b.percentLeft);
  return tightest;
}

/** `lastSeen`: the limits that came with the latest reply to a job on this login. */
export async function readinessOf(server: Server, profile?: WorkerProfile, lastSeen?: RateLimits): Promise<Readiness> {
  const [models, current] = await Promise.all([
    // Codex lists OpenAI's models whatever the provider is.
    profileVariables(profile).OPENAI_BASE_URL ? undefined : inTime(server.models()),
    server.account?.type === 'chatgpt'
      ? inTime(server.request<{ rateLimits: RateLimits }>('account/rateLimits/read'))
      : undefined,
  ]);
  return {
    ready: true,
    detail: `${server.version}, ${server.account ? 'logged in' : 'its provider needs no login'}`,
    login: loginOf(server, profile),
    models: models?.filter(({ hidden }) => !hidden).map(({ model }) => model),
    headroom: headroomOf(current?.rateLimits ?? lastSeen),
  };
}
