import { type AddCommand, examples, type JsonOption } from '../command.ts';

async function message(
  id: string,
  typed: string | undefined,
  options: JsonOption & { background?: boolean; stdin?: boolean },
): Promise<void> {
  const { attend, startInBackground, typedOrPiped } = await import('../waiting.ts');
  const { cliCaller } = await import('../job-output.ts');
  const { messageJob } = await import('../../jobs/control.ts');
  const text = await typedOrPiped(typed, 'message', options);
  if (options.background) return startInBackground('message_job', { job_id: id, message: text }, options);
  await attend(await messageJob(id, text, cliCaller()), options);
}

export const addMessage: AddCommand = (program) => {
  program
    .command('message')
    .description('follow up on a job, steer it, or answer its question')
    .argument('<job>')
    .argument('[message]', 'default: stdin')
    .option('--stdin', 'add stdin to the message')
    .option('--background', 'do not wait for the result')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('message job_k3f9x2ab "Cover the empty list too"'))
    .action(message);
};
