import type { Moved } from '../../jobs/index.ts';
import { headline } from '../../replies/headline.ts';
import { BEING_APPLIED } from '../../replies/job-reply.ts';
import { movedLines, patchReply } from '../../replies/work-reply.ts';
import { worded } from '../../system/advice.ts';
import { defineTool } from '../tool.ts';
import { withinCall } from '../waiting.ts';
import { oneJob } from './jobs.ts';

const movedReply = (moved: Moved): string => `${headline(moved.record)}\n${worded(movedLines(moved))}`;

export const diffJobTool = defineTool({
  name: 'diff_job',
  description: "A job's patch, also while it runs.",
  readOnly: true,
  input: oneJob,
  async run({ job_id }, { jobs, caller, replyBytes }) {
    const id = jobs.idOf(job_id, caller);
    const patch = await jobs.diff(id, caller);
    return patchReply(await jobs.check(id, caller), patch, jobs, replyBytes);
  },
});

export const applyJobTool = defineTool({
  name: 'apply_job',
  description: 'Land work that has not landed.',
  input: oneJob,
  async run({ job_id }, context) {
    const { jobs, caller, signal } = context;
    const id = jobs.authorOf(job_id, caller);
    const moved = await withinCall(context, Infinity, (deadline) => jobs.apply(id, caller, { signal, deadline }));
    return moved ? movedReply(moved) : `${headline(await jobs.check(id, caller))}\n${worded(BEING_APPLIED)}`;
  },
});

export const undoJobTool = defineTool({
  name: 'undo_job',
  description: "Take back a job's writes.",
  input: oneJob,
  run: async ({ job_id }, { jobs, caller }) => movedReply(await jobs.undo(job_id, caller)),
});
