// Small projects, each built the way its tools' users build one. In each, one source file says "hello", and a test
// fails, quoting it, if it says anything that does not start so.
//
//   about      one line for the table in docs/setups.md
//   needs      programs that must be on this machine
//   files      what is committed
//   at         where it lies, if that matters; `~/` is the scratch home
//   fetch      runs once, with the network. Its home and its lockfiles are kept for every later run
//   install    what the user ran after cloning, with no network
//   activate   what the user ran in the shell from which they start their host
//   folder     the working directory, from the project
//   source     the file that says "hello", from the working directory
//   check      the user's test command, which is also the job's `verify`
import { compiled } from './compiled.ts';
import { git } from './git.ts';
import { javascript } from './javascript.ts';
import { python } from './python.ts';

export const SETUPS = Object.entries({ ...javascript, ...python, ...compiled, ...git }).map(([name, setup]) => ({
  name,
  ...setup,
}));

export function setupNamed(name) {
  const setup = SETUPS.find((each) => each.name === name);
  if (setup) return setup;
  throw new Error(`There is no set-up "${name}". Choose from: ${SETUPS.map((each) => each.name).join(', ')}.`);
}
