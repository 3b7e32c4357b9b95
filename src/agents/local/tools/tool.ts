import * as z from 'zod';
import type { Sandbox } from '../../../sandbox/sandbox.ts';
import type { Emit } from '../../agent.ts';
import type { ToolOffer } from '../client/wire.ts';

export interface ToolContext {
  sandbox: Sandbox;
  signal: AbortSignal;
  emit: Emit;
  /** The most that a result may take, in characters. */
  outputLimit: number;
}

/** What a tool throws goes back to the model as its result. */
export interface Tool {
  offer: ToolOffer;
  /** What is wrong with the arguments, if anything is. */
  check?(input: Record<string, unknown>): string | undefined;
  run(input: Record<string, unknown>, context: ToolContext): string | Promise<string>;
}

/** Starts the title of a step in which the model's call could not be run as it was written. */
export const INVALID_CALL = 'invalid call';

/** The model tried something that its rights do not cover. The lead is told too. */
export class Refusal extends Error {
  readonly access?: 'read' | 'write';

  constructor(reason: string, access?: 'read' | 'write') {
    super(reason);
    this.access = access;
  }
}

export function defineTool<Shape extends z.ZodRawShape>(tool: {
  name: string;
  description: string;
  input: Shape;
  run(input: z.output<z.ZodObject<Shape>>, context: ToolContext): string | Promise<string>;
}): Tool {
  const schema = z.object(tool.input);
  const parse = (input: Record<string, unknown>) =>
    schema.safeParse(Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null)));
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
    check(input) {
      const problems = parse(input).error?.issues.map(({ path, message }) => `${path.join('.')}: ${message}`);
      return problems && `${problems.join('; ')}. ${tool.name} takes: ${Object.keys(tool.input).join(', ')}.`;
    },
    run: (input, context) => tool.run(parse(input).data as z.output<typeof schema>, context),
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
