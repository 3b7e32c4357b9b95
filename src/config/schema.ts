import * as z from 'zod';
import { allowancesSchema, NOT_A_NAME, variableName } from './allowances.ts';
import { AGENT_HOSTS, idsOf } from './hosts.ts';
import { isLiteralSecret } from './secrets.ts';

// The one description of the config file. config.schema.json and docs/config.md are generated from it.

const count = z.int().positive();
/** Some keys, such as hf_… and gsk_…, are valid names. */
const keyVariable = variableName.refine((name) => !(/[A-Za-z\d]{20}/.test(name) && /\d/.test(name)), NOT_A_NAME);

function refuseSecrets(values: Record<string, string>, context: z.RefinementCtx): void {
  for (const [name, value] of Object.entries(values)) {
    if (!isLiteralSecret(name, value)) continue;
    const message = 'holds a key, which does not belong in a file: put it in a variable and write "$NAME" here';
    context.addIssue({ code: 'custom', path: [name], message });
  }
}

const variables = z
  .record(variableName, z.string())
  .superRefine(refuseSecrets)
  .describe('Environment variables. `$NAME` in a value is read from your environment; a key must be given that way.');

export const providerSchema = z.strictObject({
  baseUrl: z
    .url({ protocol: /^https?$/, error: 'must be a URL that starts with http:// or https://' })
    .refine((url) => !/^[^/]*\/*[^/]*@|\?/.test(url), 'must hold no user, password or query: a key goes in `apiKeyEnv`')
    .describe('The OpenAI-compatible endpoint, with or without /v1.'),
  api: z.enum(['openai', 'ollama']).optional().describe('Default: `ollama` where the server is Ollama, else `openai`.'),
  apiKeyEnv: keyVariable.optional().describe('The variable that holds the key. A key in the file is refused.'),
  maxConcurrency: count.optional().describe('Jobs at once. Default: 2, or 1 for Ollama.'),
  headers: z
    .record(z.string().regex(/^[\w-]+$/, 'must be the name of a header'), z.string())
    .superRefine(refuseSecrets)
    .optional()
    .describe('Extra request headers. `$NAME` in a value is read from your environment.'),
});

const everyWorker = {
  model: z.string().min(1).optional().describe("Default: the server's first model, or the vendor's default."),
  fallback: z
    .string()
    .optional()
    .describe(
      'The worker that takes over when this one is missing, unreachable, overloaded, not logged in or out of quota.',
    ),
  escalate: z
    .string()
    .optional()
    .describe('The worker that takes over a job that ends `verify_failed`, `max_steps`, `unchanged` or `blocked`.'),
  fallbackWhenBusy: z.boolean().default(false).describe('Also use `fallback` when every slot is taken.'),
  maxVerifyRetries: z.int().min(0).default(3).describe('More tries after a failed `verify`.'),
};

export const localWorkerSchema = z.strictObject({
  provider: z
    .union([z.string(), z.array(z.string()).min(1)], "must be a provider's name, or a list of them")
    .describe('One provider, or several, of which the least busy is taken.'),
  ...everyWorker,
  temperature: z.number().min(0).default(0.2).describe('Sampling temperature.'),
  maxSteps: count.default(40).describe('Model requests in one turn.'),
  maxTokens: count.default(8192).describe('Tokens in one reply.'),
  contextTokens: count
    .optional()
    .describe('The context size. Default: what the server reports; for Ollama at most 32768.'),
  maxIdleCommands: count.default(12).describe('Commands in a row without an edit before the shell is taken away.'),
  allowShell: z.boolean().default(true).describe('False removes the `run` tool.'),
  pricing: z
    .strictObject({ input: z.number().min(0), output: z.number().min(0) })
    .optional()
    .describe('Dollars for a million tokens, used where the server reports no cost.'),
  extraBody: z
    .record(z.string(), z.unknown())
    .optional()
    .describe('Merged into each request. A null takes a field out.'),
  systemPrompt: z.string().optional().describe('Added to the system prompt.'),
});

export const vendorWorkerSchema = z.strictObject({
  agent: z.string().describe(`${idsOf(AGENT_HOSTS)}, or a name from \`agents\`.`),
  ...everyWorker,
  env: variables.optional(),
  projectSettings: z
    .boolean()
    .default(false)
    .describe("Load the project's own skills and MCP servers. These can write, so its tasks count as writers."),
});

export const customAgentSchema = z.strictObject({
  protocol: z.enum(['acp', 'command']).describe('`acp`: the Agent Client Protocol. `command`: prompt in, answer out.'),
  command: z.array(z.string()).min(1).describe('The program and its arguments. No shell is involved.'),
  env: variables.optional(),
  stateFolders: z.array(z.string()).default([]).describe('Folders of its own that it must be able to write.'),
});

const name = z.string().regex(/^[\w.-]{1,48}$/, 'must be letters, digits, dots, dashes or underscores');

export const configSchema = z.strictObject({
  $schema: z.string().optional().describe('For editors: the path of config.schema.json.'),
  version: z.literal(1).default(1).describe('The format of this file.'),
  providers: z.record(name, providerSchema).default({}).describe('Model servers, by name.'),
  workers: z
    .record(name, z.union([localWorkerSchema, vendorWorkerSchema]))
    .default({})
    .describe("Profiles, by name, for a task's `worker`."),
  defaultWorker: z.string().optional().describe('The profile of an ask_local without `worker`. Default: the first.'),
  agents: z
    .record(
      z.string().regex(/^[a-z][a-z0-9_]{0,23}$/, 'must be lower-case letters, digits or underscores'),
      customAgentSchema,
    )
    .default({})
    .describe('More agents, by name. Each becomes a tool `ask_NAME`.'),
  agentConcurrency: z.record(z.string(), count).default({}).describe('Jobs at once for each CLI agent. Default: 8.'),
  idleProcesses: z
    .int()
    .min(0)
    .max(3)
    .default(3)
    .describe('How many CLIs are kept running for the next call, at most 3. 0 turns this off.'),
  maxDepth: count.default(2).describe('How deep agents with `crew_tools` may delegate.'),
  maxJobsPerTree: count.default(32).describe('The most jobs and follow-ups in one tree of agents that delegate.'),
  budget: z
    .strictObject({ tokens: count.optional(), usd: z.number().positive().optional() })
    .optional()
    .describe(
      'The most that a job or batch may spend, with its follow-ups and the jobs under it: `tokens`, `usd` or both.',
    ),
  verify: z.string().regex(/\S/, 'must be a command').optional().describe('The `verify` of writers that give none.'),
  verifyTimeoutMs: count.max(86_400_000).default(600_000).describe('The time limit of one `verify` run.'),
  copyIgnored: z.array(z.string()).default([]).describe('Globs of git-ignored files that jobs are shown too.'),
  allow: z
    .record(z.string(), allowancesSchema)
    .default({})
    .describe("What `crewmesh allow` granted, by project folder. Only in the user's file."),
  boss: z.boolean().default(false).describe("Boss mode, set by `crewmesh boss`. Only in the user's file."),
});

export type Config = z.output<typeof configSchema>;
export type Provider = z.output<typeof providerSchema>;
export type LocalWorker = z.output<typeof localWorkerSchema>;
export type VendorWorker = z.output<typeof vendorWorkerSchema>;
export type WorkerProfile = LocalWorker | VendorWorker;
export type CustomAgent = z.output<typeof customAgentSchema>;
export { type Allowances, allowancesSchema } from './allowances.ts';
