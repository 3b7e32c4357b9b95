import * as z from 'zod';
import { checkMessage, messageJob, messageSibling, requireControl } from '../../jobs/control.ts';
import { taskSchema } from '../../jobs/plan/task.ts';
import { defineTool, type Tool } from '../tool.ts';
import { attend, withinCall } from '../waiting.ts';

const FOR_HOSTS = 'Follow up on an ended job, steer a running one, or answer its question. Replies like an ask.';
const FOR_AGENTS =
  ' Use job_id "lead" to ask whoever gave you this task, or a task id to tell another task of your batch.';

export const messageJobTool = (forAgent: boolean): Tool =>
  defineTool({
    name: 'message_job',
    description: FOR_HOSTS + (forAgent ? FOR_AGENTS : ''),
    input: z.object({
      job_id: z.string(),
      message: z.string(),
      background: taskSchema.shape.background,
    }),
    describedElsewhere: taskSchema,
    async run({ job_id, message, background }, context) {
      const { member } = context.caller;
      if (member && job_id === 'lead') {
        checkMessage(message);
        const answer = await withinCall(context, Infinity, (signal) => member.askLead(message, signal));
        return answer ?? 'No answer yet. Ask again to go on waiting, or decide for yourself.';
      }
      if (messageSibling(job_id, message, context.caller)) return 'Sent.';
      requireControl(context.caller, job_id);
      const began = Date.now();
      const started = await messageJob(job_id, message, context.caller, context);
      return attend(started, background, { ...context, waitMs: Math.max(0, context.waitMs - (Date.now() - began)) });
    },
  });
