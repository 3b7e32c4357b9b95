import * as z from 'zod';
import type { Agent } from '../../agents/agent.ts';
import { type Task, taskSchema } from '../../jobs/index.ts';
import { defineTool, type Tool } from '../tool.ts';
import { replyWhenDue } from '../waiting.ts';

export const askSchema = (agent: Agent): typeof taskSchema =>
  taskSchema.extend(z.object(agent.ownFields).partial().shape);

/** `describedBy` names the one tool of the list that describes the task fields. */
export const askTool = (agent: Agent, describedBy: Agent): Tool =>
  defineTool({
    name: `ask_${agent.name}`,
    description: `Give ${agent.title} a task. ${agent.strength}${agent === describedBy ? '' : ` Fields as in ask_${describedBy.name}.`}`,
    input: askSchema(agent),
    describedElsewhere: agent === describedBy ? undefined : taskSchema,
    async run(task: Task, context) {
      return replyWhenDue(await context.jobs.start(agent.name, task, context.caller), task.background, context);
    },
  });
