import * as z from 'zod';
import type { Agent } from '../../agents/agent.ts';
import { type BatchTask, LIMITS, taskSchema } from '../../jobs/index.ts';
import { CrewError, toCrewError } from '../../system/errors.ts';
import { parseArguments } from '../arguments.ts';
import { defineTool, type Tool } from '../tool.ts';
import { replyWhenDue } from '../waiting.ts';
import { askSchema } from './ask.ts';

const taskId = z.string().regex(/^[\p{L}\p{N}_./ -]{1,60}$/u, 'must be a short name');

export function askBatchTool(agents: Agent[], describedBy: Agent): Tool {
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
  function checkOwnFields(task: BatchTask, index: number): BatchTask {
    const { agent: name, id, after, contract, ...fields } = task;
    const schema = askSchema(agents.find((agent) => agent.name === name) as Agent);
    try {
      return { ...parseArguments(schema, fields), agent: name, id, after, contract };
    } catch (error) {
      throw new CrewError('bad_input', `Task ${task.id ?? index + 1}:`, toCrewError(error).advice);
    }
  }

  return defineTool({
    name: 'ask_batch',
    description: `Run tasks in parallel, on any mix of agents. Task fields as in ask_${describedBy.name}.`,
    input: z.object({
      tasks: z.array(listed).min(1).max(LIMITS.tasks),
      contract: z.string().optional().describe('Shared interfaces and rules, given to all'),
      verify: taskSchema.shape.verify.describe('Run on the combined result'),
      race: z.boolean().optional().describe('The first to pass lands; the rest are killed'),
      land: taskSchema.shape.land,
      files: taskSchema.shape.files,
      diff: taskSchema.shape.diff,
      working_directory: taskSchema.shape.working_directory,
      background: taskSchema.shape.background,
    }),
    describedElsewhere: taskSchema,
    async run({ background, ...batch }, context) {
      return replyWhenDue(
        await context.jobs.batch({ ...batch, tasks: batch.tasks.map(checkOwnFields) }, context.caller),
        background,
        context,
      );
    },
  });
}
