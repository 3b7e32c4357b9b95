import { CrewError } from '../../system/errors.ts';
import { type AddCommand, EXIT, examples } from '../command.ts';
import { print } from '../output.ts';

interface Options {
  user?: boolean;
  url?: string;
  model?: string;
  keyEnv?: string;
  overwrite?: boolean;
  check?: boolean;
}

async function init({ user, url, model, keyEnv, overwrite, check }: Options): Promise<void> {
  const { detectNamed, detectServers } = await import('../../agents/local/setup/detect.ts');
  const { providerAt } = await import('../../agents/local/profile.ts');
  const { checkToolCalls, describeDetected, writeServers } = await import('../../agents/local/setup/setup.ts');
  if (keyEnv && !url) throw new CrewError('bad_input', '--key-env needs --url.', 'Name the server that gets the key.');

  const servers = url
    ? [await detectNamed(providerAt(url, '--url', { apiKeyEnv: keyEnv }), model)]
    : await detectServers({ model });
  if (servers.length > 0) print(describeDetected(servers));
  print(writeServers(servers, { scope: user ? 'user' : 'project', overwrite }));
  if (!check) return print('Try it: crewmesh run "Say what this project does."');
  const { passed, report } = await checkToolCalls(process.cwd());
  print(report);
  if (!passed) process.exitCode = EXIT.failed;
}

export const addInit: AddCommand = (program) => {
  program
    .command('init')
    .description('find the model server on this machine and write a config for it')
    .option('--user', "write your own config, for every project, and not this project's")
    .option('--url <url>', 'use this server and look for no other')
    .option('--model <name>', "the model to use (default: the server's first)")
    .option('--key-env <name>', 'the variable that holds the key for --url')
    .option('--overwrite', 'change a config that exists')
    .option('--check', 'then have each worker make one real tool call')
    .addHelpText(
      'after',
      examples(
        'init',
        'init --user --url http://gpu-box:8080 --check',
        'init --url https://openrouter.ai/api/v1 --key-env OPENROUTER_API_KEY --model qwen/qwen3-coder',
      ),
    )
    .action(init);
};
