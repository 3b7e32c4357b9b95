import * as z from 'zod';
import { LIMITS, projectOf, STATUS_FILTERS } from '../../jobs/index.ts';
import { listLine } from '../../replies/headline.ts';
import { checkReply } from '../../replies/job-reply.ts';
import { CrewError } from '../../system/errors.ts';
import { defineTool } from '../tool.ts';
import { replyFor, waitInCall } from '../waiting.ts';

export const oneJob = z.object({ job_id: z.string() });

export const waitJobTool = defineTool({
  name: 'wait_job',
  description: 'Wait for jobs and their whole answers. Do not poll.',
  readOnly: true,
  input: z.object({
    job_id: z.string().optional(),
    job_ids: z.array(z.string()).max(LIMITS.tasks).optional(),
    any: z.boolean().optional().describe('Return when the first ends'),
    timeout_ms: z.int().min(0).optional().describe('Ends the wait, not the job'),
  }),
  async run({ job_id, job_ids = [], any, timeout_ms }, context) {
    const ids = [...new Set(job_id ? [job_id, ...job_ids] : job_ids)];
    if (ids.length === 0) throw new CrewError('bad_input', 'No job is named.', 'Pass `job_id` or `job_ids`.');
    return replyFor(await waitInCall(ids, context, { any, limitMs: timeout_ms }), context, true);
  },
});

export const checkJobTool = defineTool({
  name: 'check_job',
  description: "A job's status and last words, at once.",
  readOnly: true,
  input: oneJob,
  async run({ job_id }, { jobs, caller, replyBytes }) {
    return checkReply(await jobs.check(job_id, caller), { jobs, replyBytes, project: caller.project });
  },
});

export const killJobTool = defineTool({
  name: 'kill_job',
  description: 'Stop a job and all it started. Its output stays readable.',
  input: oneJob,
  async run({ job_id }, { jobs, caller, replyBytes, signal }) {
    // The job has failed, but this call has done what it was asked.
    return checkReply(await jobs.kill(job_id, caller, signal), { jobs, replyBytes, project: caller.project }).text;
  },
});

export const listJobsTool = defineTool({
  name: 'list_jobs',
  description: "This project's jobs, latest first.",
  readOnly: true,
  input: z.object({ status: z.enum(STATUS_FILTERS).optional(), limit: z.int().min(1).max(1000).optional() }),
  async run({ status, limit = 20 }, { jobs, caller }) {
    const project = caller.member?.run.record.project ?? projectOf(caller);
    const records = await jobs.list(caller, { project, status, limit });
    return records.map(listLine).join('\n') || 'No jobs.';
  },
});
