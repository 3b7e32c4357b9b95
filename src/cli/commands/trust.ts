import { checkProjectConfig, findProjectConfig, readProjectConfig } from '../../config/load.ts';
import { type ConfigFile, parseConfig } from '../../config/parse.ts';
import { isTrusted, trust } from '../../config/trust.ts';
import { CrewError } from '../../system/errors.ts';
import { plain, shellQuote } from '../../system/text.ts';
import { type AddCommand, EXIT, examples } from '../command.ts';
import { print } from '../output.ts';

/** What a reader must not miss in the file: where code and keys go, and which programs run. */
function consequences(file: ConfigFile): string[] {
  const { providers = {}, workers = {}, agents = {}, verify, copyIgnored = [], budget, allow, boss } = file;
  return [
    ...Object.values(providers).map(({ baseUrl, apiKeyEnv, headers = {} }) => {
      const variables = [
        apiKeyEnv ? `$${apiKeyEnv}` : [],
        Object.values(headers)
          .join()
          .match(/\$\{?\w+\}?/g) ?? [],
      ];
      return `send ${['your code', ...variables.flat()].join(' and ')} to ${baseUrl}`;
    }),
    ...Object.values(agents).map(({ command }) => `run ${command.map(shellQuote).join(' ')}`),
    ...Object.values(workers).flatMap((worker) => {
      if (!('agent' in worker)) return [];
      const variables = Object.entries(worker.env ?? {}).map(([name, value]) => `${name}=${shellQuote(value)}`);
      return [
        ...(variables.length > 0 ? [`start ${worker.agent} with ${variables.join(' ')}`] : []),
        ...(worker.projectSettings ? [`let ${worker.agent} run this project's own skills and MCP servers`] : []),
      ];
    }),
    ...(verify ? [`run ${shellQuote(verify)} to decide whether a writer's work lands`] : []),
    ...(copyIgnored.length > 0 ? [`show jobs these files, though git ignores them: ${copyIgnored.join(', ')}`] : []),
    ...(budget ? ['replace your own `budget`'] : []),
    ...(allow || boss ? ['not set `allow` or `boss`: these count only in your own config'] : []),
  ];
}

async function trustProject({ yes }: { yes?: boolean }): Promise<void> {
  const path = findProjectConfig(process.cwd());
  if (!path) throw new CrewError('bad_input', 'This project has no config file.', '`crewmesh init` writes one.');
  const text = readProjectConfig(path);
  if (text === undefined) throw new CrewError('bad_config', `${path} is not a file of at most 1 MB.`, 'Replace it.');
  checkProjectConfig({ path, text });

  const written = parseConfig(path, text);
  print(plain(`${path}:\n${JSON.stringify(written, null, 2)}`));
  for (const line of consequences(written)) print(`It can ${plain(line).replaceAll('\n', '\\n')}`);
  if (isTrusted(path, text)) return print('It is trusted already.');
  const { canAsk, confirm } = await import('../host-changes.ts');
  if (!yes && !canAsk()) {
    throw new CrewError(
      'refused',
      'Not trusted: there is no terminal to ask on.',
      'The user must read the file, then run this in a terminal or with --yes.',
    );
  }
  if (!yes && !(await confirm('Trust it?'))) {
    process.exitCode = EXIT.failed;
    return print('Not trusted.');
  }
  trust(path, text);
  print('Trusted, until it changes.');
}

export const addTrust: AddCommand = (program) => {
  program
    .command('trust')
    .description("show this project's config file and accept it as it is now")
    .option('-y, --yes', 'accept it without asking; needed where there is no terminal')
    .addHelpText('after', examples('trust', 'trust --yes'))
    .action(trustProject);
};
