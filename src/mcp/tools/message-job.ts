import * as z from 'zod';
import { checkMessage, taskSchema } from '../../jobs/index.ts';
import { defineTool, type Tool } from '../tool.ts';
import { replyWhenDue, withinCall } from '../waiting.ts';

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
      agent: z.string().optional().describe('Hand the job over; also worker, model'),
      worker: taskSchema.shape.worker,
      model: taskSchema.shape.model,
      background: taskSchema.shape.background,
    }),
    describedElsewhere: taskSchema,
    async run({ job_id, message, background, ...heir }, context) {
      const { jobs, caller, waitMs, signal } = context;
      const { member } = caller;
      if (member && job_id === 'lead') {
        checkMessage(message);
        const answer = await withinCall(context, Infinity, (over) => member.askLead(message, over));
        return answer ?? 'No answer yet. Ask again to go on waiting, or decide for yourself.';
      }
      if (member && (await jobs.messageSibling(job_id, message, caller))) return 'Sent.';
      const began = Date.now();
      const started = await jobs.message(job_id, message, caller, { ...heir, waitMs, signal });
      return replyWhenDue(started, background, { ...context, waitMs: Math.max(0, waitMs - (Date.now() - began)) });
    },
  });
