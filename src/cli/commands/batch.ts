import { createReadStream, statSync } from 'node:fs';
import { parseSavedJson } from '../../config/parse.ts';
import { LIMITS } from '../../jobs/index.ts';
import { CrewError, toCrewError } from '../../system/errors.ts';
import { ifPresent } from '../../system/files.ts';
import { type AddCommand, examples, type JsonOption } from '../command.ts';
import { readInput } from '../input.ts';
import { inFileWords } from '../wording.ts';

const SHAPE = 'It needs a list of tasks, as in {"tasks": [{"agent": "codex", "prompt": "…"}]}.';

async function readBatch(file: string, name: string): Promise<object> {
  const stats = file === '-' ? undefined : ifPresent(() => statSync(file));
  if (file !== '-' && (!stats || stats.isDirectory())) {
    throw new CrewError('bad_input', `${file} ${stats ? 'is a folder' : 'does not exist'}.`, 'Name a JSON file.');
  }
  const text = await readInput(stats ? createReadStream(file) : process.stdin, name, LIMITS.batchFileBytes);
  const written = parseSavedJson({ path: name, text });
  const batch = (Array.isArray(written) ? { tasks: written } : written) as { tasks?: unknown } | null;
  if (!batch?.tasks || (Array.isArray(batch.tasks) && batch.tasks.length === 0)) {
    throw new CrewError('bad_input', `${name} has no tasks.`, SHAPE);
  }
  return batch;
}

async function batch(file: string, { json, ...flags }: JsonOption & { land: boolean }): Promise<void> {
  const name = file === '-' ? 'The text on stdin' : file;
  const { land, ...others } = flags;
  const input = { ...(await readBatch(file, name)), ...others, ...(!land && { land }) };
  await (await import('../run-batch.ts')).runBatch(input, { json }).catch((error: unknown) => {
    const { code, advice } = toCrewError(error);
    throw code === 'bad_input' ? new CrewError(code, `${name}:`, inFileWords(advice)) : error;
  });
}

export const addBatch: AddCommand = (program) => {
  program
    .command('batch')
    .description('run the tasks of a JSON file, in parallel where they allow it')
    .argument('<file>', 'what the tool ask_batch takes, or just its list of tasks; - for stdin')
    .option('--no-land', 'hold the work for `diff` and `apply`')
    .option('--background', 'print the job id and return at once')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('batch tasks.json', 'batch tasks.json --background'))
    .action(batch);
};
