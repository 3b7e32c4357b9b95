import { Argument } from 'commander';
import { type AddCommand, examples } from '../command.ts';
import { SCRIPTS } from '../completion/scripts.ts';
import { print } from '../output.ts';

const SET_UP = `
To turn it on, add one line to the shell's start-up file:
  ~/.bashrc                    eval "$(crewmesh completion bash)"
  ~/.zshrc, after compinit     eval "$(crewmesh completion zsh)"
  ~/.config/fish/config.fish   crewmesh completion fish | source`;

export const addCompletion: AddCommand = (program) => {
  program
    .command('completion')
    .description('print the script that lets a shell complete commands, flags and job ids')
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .addHelpText('after', SET_UP)
    .addHelpText('after', examples('completion bash'))
    .action((shell: keyof typeof SCRIPTS) => print(SCRIPTS[shell]));
};

export const addComplete: AddCommand = (program) => {
  program
    .command('complete', { hidden: true })
    .description('what the completion scripts run')
    .argument('[words...]', 'the words after crewmesh, up to the cursor')
    .action(async (words: string[]) => {
      const { completionLines } = await import('../completion/candidates.ts');
      // A broken config must not write into the line that is being typed.
      for (const line of await completionLines(program, words).catch(() => [])) print(line);
    });
};
