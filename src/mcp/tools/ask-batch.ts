import * as z from 'zod';
import type { Agent } from '../../agents/agent.ts';
import { type Batch, type BatchTask, LIMITS, taskSchema } from '../../jobs/index.ts';
import { CrewError, toCrewError } from '../../system/errors.ts';
import { parseArguments } from '../arguments.ts';
import { defineTool, type Tool } from '../tool.ts';
import { replyWhenDue } from '../waiting.ts';
import { askSchema } from './ask.ts';

const taskId = z.string().regex(/^[\p{L}\p{N}_./ -]{1,60}$/u, 'must be a short name');

export function batchSchema(agents: Agent[]): z.ZodObject {
  const everyTask = taskSchema.omit({ background: true, idempotency_key: true }).extend({
    agent: z.enum(agents.map(({ name }) => name)),
    id: taskId.optional(),
    after: z.array(taskId).max(LIMITS.tasks).optional().describe('Ids that must succeed first'),
    contract: z.string().optional(),
  });
  // Which further fields a task may have depends on its agent, so they are let through here and checked below.
  const ownFields = agents.flatMap((agent) => Object.entries(agent.ownFields));
  const loosely = (schema: z.ZodType): z.ZodType =>
    (schema instanceof z.ZodArray ? z.array(z.string()) : z.string()).optional();
  const listed = everyTask.extend(
    Object.fromEntries(ownFields.map(([name, schema]) => [name, loosely(schema)])) as object,
  );
  return z.object({
    tasks: z.array(listed).min(1).max(LIMITS.tasks),
    contract: z.string().optional().describe('Shared interfaces and rules, given to all'),
    verify: taskSchema.shape.verify.describe('Run on the combined result'),
    race: z.boolean().optional().describe('The first to pass lands; the rest are killed'),
    best: z.boolean().optional().describe("All finish and run each other's tests; the best lands"),
    reviewer: taskSchema.shape.reviewer,
    land: taskSchema.shape.land,
    files: taskSchema.shape.files,
    diff: taskSchema.shape.diff,
    working_directory: taskSchema.shape.working_directory,
    background: taskSchema.shape.background,
  });
}

/** Takes what has passed `batchSchema`, and checks each task against the fields of its own agent. */
export function checkedBatch(input: object, agents: Agent[]): Batch & { background?: boolean } {
  const batch = input as Batch;
  const schemas = new Map(agents.map((agent) => [agent.name, askSchema(agent)]));
  function checkOwnFields(task: BatchTask, index: number): BatchTask {
    const { agent, id, after, contract, ...fields } = task;
    try {
      return { ...parseArguments(schemas.get(agent) as typeof taskSchema, fields), agent, id, after, contract };
    } catch (error) {
      throw new CrewError('bad_input', `Task ${task.id ?? index + 1}:`, toCrewError(error).advice);
    }
  }
  return { ...batch, tasks: batch.tasks.map(checkOwnFields) };
}

export const askBatchTool = (agents: Agent[], describedBy: Agent): Tool =>
  defineTool({
    name: 'ask_batch',
    description: `Run tasks in parallel on any agents. Task fields as in ask_${describedBy.name}.`,
    input: batchSchema(agents),
    describedElsewhere: taskSchema,
    async run(input, context) {
      const { background, ...batch } = checkedBatch(input, agents);
      return replyWhenDue(await context.jobs.batch(batch, context.caller), background, context);
    },
  });
