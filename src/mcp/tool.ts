import * as z from 'zod';
import type { Caller, Jobs, OnChange } from '../jobs/index.ts';
import type { Reply } from '../replies/job-reply.ts';
import { parseArguments } from './arguments.ts';

export type { Reply };

export interface CallContext {
  jobs: Jobs;
  caller: Caller;
  /** Fires when the call is cancelled or its host goes away. */
  signal: AbortSignal;
  /** How long the host lets a call wait. */
  waitMs: number;
  /** The longest reply that the host passes on whole. */
  replyBytes: number;
  onProgress?: OnChange;
}

export interface Tool {
  name: string;
  description: string;
  /** Only for a tool that cannot write, whatever its arguments. */
  readOnly?: boolean;
  input: z.ZodObject;
  /** Fields that are listed without their descriptions, because another tool carries those. */
  describedElsewhere?: z.ZodObject;
  call(input: unknown, context: CallContext): Promise<Reply>;
}

type Declaration<Input extends z.ZodObject> = Omit<Tool, 'input' | 'call'> & {
  input: Input;
  run(input: z.output<Input>, context: CallContext): Promise<Reply | string>;
};

export function defineTool<Input extends z.ZodObject>({ run, ...tool }: Declaration<Input>): Tool {
  return {
    ...tool,
    async call(input, context) {
      const reply = await run(parseArguments(tool.input, input), context);
      return typeof reply === 'string' ? { text: reply, isError: false } : reply;
    },
  };
}

/** Checks that the server makes anyway, and that would cost tokens in every lead's context. */
const UNLISTED = [
  '$schema',
  'additionalProperties',
  'pattern',
  'minLength',
  'maxLength',
  'minItems',
  'maxItems',
  'minimum',
  'maximum',
  'exclusiveMinimum',
];

export function listedSchema({ input, describedElsewhere }: Tool): { type: 'object' } {
  const said = new Set<unknown>(Object.values(describedElsewhere?.shape ?? {}).map((field) => field.description));
  const keep = (key: string, value: unknown): unknown =>
    UNLISTED.includes(key) || (key === 'description' && said.has(value)) ? undefined : value;
  return JSON.parse(JSON.stringify(z.toJSONSchema(input, { io: 'input' }), keep));
}
