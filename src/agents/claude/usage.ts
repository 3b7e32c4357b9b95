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

const INPUTS = ['input_tokens', 'cache_read_input_tokens', 'cache_creation_input_tokens'] as const;

/** Reports tokens after each request, so that a budget can stop a turn. The cost comes only with the turn's totals. */
export class UsageMeter {
  readonly #emit: Emit;
  #began: RequestUsage = {};
  #reported = { input: 0, output: 0 };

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

  /** The totals also hold requests that were not streamed to us, such as a web search's. */
  turnEnded(models: ModelUsage[]): void {
    if (models.length === 0) return;
    const sum = (of: (model: ModelUsage) => number): number => models.reduce((total, model) => total + of(model), 0);
    const input = sum((model) => model.inputTokens + model.cacheReadInputTokens + model.cacheCreationInputTokens);
    const usage = {
      inputTokens: input - this.#reported.input,
      outputTokens: sum((model) => model.outputTokens) - this.#reported.output,
      // For a model that it does not know, its price is a guess.
      costUsd: models.some(({ costBasis }) => costBasis === 'unknown') ? undefined : sum((model) => model.costUSD),
    };
    this.#reported = { input: 0, output: 0 };
    this.#emit({ type: 'usage', usage });
  }
}
