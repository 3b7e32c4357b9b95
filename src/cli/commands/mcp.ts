import { type AddCommand, examples } from '../command.ts';

/** Only its help is here: the launcher serves before any of the command line is loaded. */
export const addMcp: AddCommand = (program) => {
  program
    .command('mcp')
    .description('serve MCP on stdio; this is what a host runs')
    .addHelpText('after', examples('mcp'));
};
