import * as z from 'zod';
import type { Agent } from '../../agents/agent.ts';
import { LIMITS } from '../../jobs/plan/limits.ts';
import { type BatchTask, taskSchema } from '../../jobs/plan/task.ts';
import { CrewError, messageOf } from '../../system/errors.ts';
import { parseArguments } from '../arguments.ts';
import { defineTool, type Tool } from '../tool.ts';
import { attend } from '../waiting.ts';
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
  const listed = everyTask.extend({
    reasoning_effort: z.string().optional(),
    approval_mode: z.string().optional(),
    allowed_tools: z.array(z.string()).optional(),
  });
  function checkOwnFields(task: BatchTask, index: number): BatchTask {
    const { agent: name, id, after, contract, ...fields } = task;
    const schema = askSchema(agents.find((agent) => agent.name === name) as Agent);
    try {
      return { ...parseArguments(schema, fields), agent: name, id, after, contract };
    } catch (error) {
      throw new CrewError('bad_input', `Task ${task.id ?? index + 1}:`, messageOf(error));
    }
  }

  return defineTool({
    name: 'ask_batch',
    description: `Run tasks in parallel, on any mix of agents. Writers get private copies. Task fields as in ask_${describedBy.name}.`,
    input: z.object({
      tasks: z.array(listed).min(1).max(LIMITS.tasks),
      contract: z.string().optional().describe('Shared interfaces and rules, given to all'),
      verify: taskSchema.shape.verify.describe('Run on the combined result'),
      race: z.boolean().optional().describe('The first to pass lands; the rest are killed'),
      working_directory: taskSchema.shape.working_directory,
      background: taskSchema.shape.background,
    }),
    describedElsewhere: taskSchema,
    async run({ background, ...batch }, context) {
      const { startBatch } = await import('../../jobs/batch/batch.ts');
      return attend(
        await startBatch({ ...batch, tasks: batch.tasks.map(checkOwnFields) }, context.caller),
        background,
        context,
      );
    },
  });
}
