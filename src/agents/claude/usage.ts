import type { Emit } from '../agent.ts';

/** One request's, as the API streams it. */
export interface RequestUsage {
  input_tokens?: number | null;
  cache_read_input_tokens?: number | null;
  cache_creation_input_tokens?: number | null;
  output_tokens?: number | null;
}

/** One model's over a turn, as Claude Code sums it up. */
export interface ModelUsage {
  inputTokens: number;
  outputTokens: number;
  cacheReadInputTokens: number;
  cacheCreationInputTokens: number;
  costUSD: number;
  costBasis?: string;
}

/** What `get_usage` says of all that the process has spent. */
export interface SessionUsage {
  model_usage?: Record<string, ModelUsage>;
}

/** For a model that it does not know, its price is a guess. */
const costOf = (models: ModelUsage[]): number | undefined =>
  models.some(({ costBasis }) => costBasis === 'unknown')
    ? undefined
    : models.reduce((total, { costUSD }) => total + costUSD, 0);

const INPUTS = ['input_tokens', 'cache_read_input_tokens', 'cache_creation_input_tokens'] as const;

/** Reports what is spent as the turn goes, so that a budget can stop it. The turn's totals then add the rest. */
export class UsageMeter {
  readonly #emit: Emit;
  #began: RequestUsage = {};
  #reported = { input: 0, output: 0, cost: 0 };
  /** How much of the process's cost is accounted for. */
  #sessionCost: number | undefined;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  requestBegan(usage: RequestUsage = {}): void {
    this.#began = usage;
  }

  requestEnded(usage: RequestUsage): void {
    const inputTokens = INPUTS.reduce((total, name) => total + (usage[name] || this.#began[name] || 0), 0);
    const outputTokens = usage.output_tokens ?? 0;
    this.#reported.input += inputTokens;
    this.#reported.output += outputTokens;
    this.#emit({ type: 'usage', usage: { inputTokens, outputTokens } });
  }

  /** The first figure is from before the turn. */
  sessionIsAt(session?: SessionUsage): void {
    const cost = session && costOf(Object.values(session.model_usage ?? {}));
    if (cost === undefined) return;
    this.#sessionCost ??= cost;
    const costUsd = cost - this.#sessionCost;
    if (costUsd <= 0) return;
    this.#sessionCost = cost;
    this.#reported.cost += costUsd;
    this.#emit({ type: 'usage', usage: { costUsd } });
  }

  /** The totals also hold requests that were not streamed to us, such as a web search's. */
  turnEnded(models: ModelUsage[]): void {
    if (models.length === 0) return;
    const sum = (of: (model: ModelUsage) => number): number => models.reduce((total, model) => total + of(model), 0);
    const input = sum((model) => model.inputTokens + model.cacheReadInputTokens + model.cacheCreationInputTokens);
    const cost = costOf(models);
    const usage = {
      inputTokens: input - this.#reported.input,
      outputTokens: sum((model) => model.outputTokens) - this.#reported.output,
      costUsd: cost === undefined ? undefined : cost - this.#reported.cost,
    };
    if (this.#sessionCost !== undefined) this.#sessionCost += usage.costUsd ?? 0;
    this.#reported = { input: 0, output: 0, cost: 0 };
    this.#emit({ type: 'usage', usage });
  }
}
