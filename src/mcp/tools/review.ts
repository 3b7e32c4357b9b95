import * as z from 'zod';
import { reviewSchema, taskSchema } from '../../jobs/index.ts';
import { defineTool } from '../tool.ts';
import { replyWhenDue } from '../waiting.ts';

export const reviewInput = z.object({ ...reviewSchema.shape, background: taskSchema.shape.background });

export const reviewTool = defineTool({
  name: 'review',
  description: "Other agents review this branch's changes, or a diff or files. Their proofs are run.",
  input: reviewInput,
  describedElsewhere: taskSchema,
  async run({ background, ...review }, context) {
    return replyWhenDue(await context.jobs.review(review, context.caller), background, context);
  },
});
