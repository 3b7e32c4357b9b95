import { dirname } from 'node:path';
import { CrewError } from '../../system/errors.ts';
import { shellQuote } from '../../system/text.ts';
import { type AddCommand, EXIT, examples } from '../command.ts';
import { print } from '../output.ts';

interface Options {
  user?: boolean;
  url?: string;
  model?: string;
  keyEnv?: string;
  overwrite?: boolean;
  check?: boolean;
  /** False for --no-verify. */
  verify?: string | false;
}

/** The project's test command, unless it has a `verify` already or the user declines. */
async function offerVerify(): Promise<string | undefined> {
  const { allowancesFor, findProjectConfig, loadConfig } = await import('../../config/load.ts');
  const { sandboxWorks } = await import('../../sandbox/abilities.ts');
  const { canAsk, confirm } = await import('../host-changes.ts');
  const { testCommandOf } = await import('../test-command.ts');
  const folder = process.cwd();
  const config = loadConfig(folder);
  const file = findProjectConfig(folder);
  const command = config.verify
    ? undefined
    : testCommandOf(file ? dirname(file).replace(/[/\\]\.crewmesh$/, '') : folder);
  if (!command) return undefined;
  if (!(allowancesFor(config, folder).shell || (await sandboxWorks()))) {
    print(
      `\`${command}\` is not offered as the default \`verify\`, since no sandbox works here: see \`crewmesh doctor\`.`,
    );
    return undefined;
  }
  return !canAsk() || (await confirm(`Check each writer's work with \`${command}\` before it lands?`))
    ? command
    : undefined;
}

async function init({ user, url, model, keyEnv, overwrite, check, verify: named }: Options): Promise<void> {
  const { detectNamed, detectServers } = await import('../../agents/local/setup/detect.ts');
  const { providerAt } = await import('../../agents/local/profile.ts');
  const { checkToolCalls, describeDetected, writeConfig } = await import('../../agents/local/setup/setup.ts');
  if (keyEnv && !url) throw new CrewError('bad_input', '--key-env needs --url.', 'Name the server that gets the key.');

  const servers = url
    ? [await detectNamed(providerAt(url, '--url', { apiKeyEnv: keyEnv }), model)]
    : await detectServers({ model });
  if (servers.length > 0) print(describeDetected(servers));
  const verify = (named ?? (!user && (await offerVerify()))) || undefined;
  print(writeConfig(servers, { scope: user ? 'user' : 'project', overwrite }, verify));
  if (servers.length === 0)
    print('No model server was found, so no local worker was added. The other agents need none.');
  if (verify) print(`See whether it passes in the sandbox: crewmesh doctor --verify ${shellQuote(verify)}`);
  if (!check && servers.length > 0) print('Try it: crewmesh run "Say what this project does."');
  if (!check) return;
  const { passed, report } = await checkToolCalls(process.cwd());
  print(report);
  if (!passed) process.exitCode = EXIT.failed;
}

export const addInit: AddCommand = (program) => {
  program
    .command('init')
    .description("write a config with this project's test command and the model server on this machine")
    .option('--user', "write your own config, for every project, and not this project's")
    .option('--url <url>', 'use this server and look for no other')
    .option('--model <name>', "the model to use (default: the server's first)")
    .option('--key-env <name>', 'the variable that holds the key for --url')
    .option('--verify <command>', "what each writer's work must pass (default: the project's test command)")
    .option('--no-verify', 'set no such command')
    .option('--overwrite', 'change a config that exists')
    .option('--check', 'then have each worker make one real tool call')
    .addHelpText(
      'after',
      examples(
        'init',
        'init --verify "make check"',
        'init --user --url http://gpu-box:8080 --check',
        'init --url https://openrouter.ai/api/v1 --key-env OPENROUTER_API_KEY --model qwen/qwen3-coder',
      ),
    )
    .action(init);
};
