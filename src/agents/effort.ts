import * as z from 'zod';
import { advice, field } from '../system/advice.ts';
import { CrewError } from '../system/errors.ts';

/** The choices depend on the model, so they are checked against the CLI's own list once that is known. */
export const effortSchema = z
  .string()
  .regex(/^[a-z]+$/)
  .describe('Such as low, high or max.');

/** Where the CLI lists no choices, as for another provider's model, the effort is left to the server. */
export function requireEffort(model: string, effort: string, choices: string[]): void {
  if (choices.length === 0 || choices.includes(effort)) return;
  const happened = advice`${model} takes no ${field('reasoning_effort')} "${effort}".`;
  throw new CrewError('bad_input', happened, `Use one of: ${choices.join(', ')}.`);
}
