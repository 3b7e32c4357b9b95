import { type AddCommand, examples, type JsonOption } from '../command.ts';
import { print, printJson } from '../output.ts';
import { inCliWords } from '../wording.ts';

async function show(id: string, { json }: JsonOption): Promise<void> {
  const { peek } = await import('../../jobs/follow.ts');
  const { readLog } = await import('../../jobs/store/files.ts');
  const { currentFolder } = await import('../../mcp/host.ts');
  const { checkReply } = await import('../../replies/job-reply.ts');
  const { formatLog } = await import('../job-log.ts');
  const { resultJson } = await import('../job-output.ts');
  const record = await peek(id);
  if (json) return printJson({ ...resultJson(record), log: readLog(id) });
  const { text } = checkReply(
    { ...record, lastWords: undefined },
    { replyBytes: Infinity, project: currentFolder(), reword: inCliWords },
  );
  print(`${text}\n\n${formatLog(readLog(id))}`);
}

export const addShow: AddCommand = (program) => {
  program
    .command('show')
    .description("print a job's status and log: who asked for what, and every step and message")
    .argument('<job>')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('show job_k3f9x2ab'))
    .action(show);
};
