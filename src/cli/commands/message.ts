import { type AddCommand, examples, JOB_HELP, type JsonOption } from '../command.ts';
import { typedOrPiped } from '../input.ts';
import { cliCaller, jobs } from '../jobs.ts';

interface Options extends JsonOption {
  background?: boolean;
  stdin?: boolean;
  agent?: string;
  worker?: string;
  model?: string;
}

async function message(name: string, typed: string | undefined, options: Options): Promise<void> {
  const { printWhenEnded, startInBackground } = await import('../waiting.ts');
  const { agent, worker, model } = options;
  const heir = { agent, worker, model };
  const id = jobs.idOf(name, cliCaller());
  const text = await typedOrPiped(typed, 'message', options);
  if (options.background) return startInBackground('message_job', { job_id: id, message: text, ...heir }, options);
  await printWhenEnded(await jobs.message(id, text, cliCaller(), heir), options);
}

export const addMessage: AddCommand = (program) => {
  program
    .command('message')
    .description('follow up on a job, steer it, or answer its question')
    .argument('<job>', JOB_HELP)
    .argument('[message]', 'default: stdin')
    .option('--agent <name>', 'hand the job over to this agent')
    .option('--worker <name>', 'hand it over to this profile')
    .option('--model <name>', 'hand it over to this model')
    .option('--stdin', 'add stdin to the message')
    .option('--background', 'do not wait for the result')
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      examples('message last "Cover the empty list too"', 'message k3f9 "Finish this" --agent claude'),
    )
    .action(message);
};
