import * as z from 'zod';
import type { Rights } from '../../../sandbox/rights.ts';
import type { Emit } from '../../agent.ts';
import type { ToolOffer } from '../client/wire.ts';

export interface ToolContext {
  folder: string;
  rights: Rights;
  signal: AbortSignal;
  emit: Emit;
  /** The most that a result may take, in characters. */
  outputLimit: number;
  /** The secrets files that commands must not see. */
  masked?(): Promise<string[]>;
}

/** What a tool throws goes back to the model as its result. */
export interface Tool {
  offer: ToolOffer;
  run(input: Record<string, unknown>, context: ToolContext): string | Promise<string>;
}

/** The model tried something that its rights do not cover. The lead is told too. */
export class Refusal extends Error {}

export function defineTool<Shape extends z.ZodRawShape>(tool: {
  name: string;
  description: string;
  input: Shape;
  run(input: z.output<z.ZodObject<Shape>>, context: ToolContext): string | Promise<string>;
}): Tool {
  const schema = z.object(tool.input);
  const { properties, required } = z.toJSONSchema(schema);
  return {
    offer: {
      type: 'function',
      function: {
        name: tool.name,
        description: tool.description,
        parameters: { type: 'object', properties, required },
      },
    },
    run(input, context) {
      const given = Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null));
      const { data, error } = schema.safeParse(given);
      if (data) return tool.run(data, context);
      const problems = error?.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join('; ');
      throw new Error(`${problems}. ${tool.name} takes: ${Object.keys(tool.input).join(', ')}.`);
    },
  };
}

/** As many of `lines` as fit in `limit` characters, and always the first. */
export function linesThatFit(lines: string[], limit: number): string[] {
  let size = 0;
  const end = lines.findIndex((line) => {
    size += line.length + 1;
    return size > limit;
  });
  return end < 0 ? lines : lines.slice(0, Math.max(1, end));
}
