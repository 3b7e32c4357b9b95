import { type AddCommand, examples } from '../command.ts';

export const addDoctor: AddCommand = (program) => {
  program
    .command('doctor')
    .description('check the agents, the config, the sandbox and the hosts, at no cost')
    .option('--verify <command>', 'instead, run this as a job would: in a private copy, in the sandbox')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('doctor', 'doctor --json', 'doctor --verify "npm test"'))
    .action(async ({ verify, json = false }: { verify?: string; json?: boolean }) => {
      if (verify === undefined) await (await import('../doctor/checks.ts')).runChecks(json);
      else await (await import('../doctor/verify.ts')).tryVerify(verify, json);
    });
};
