import { accessSync, constants } from 'node:fs';
import { join } from 'node:path';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { writeAtomic } from '../../system/files.ts';
import { shellQuote } from '../../system/text.ts';
import { bashPath, confiningScript, runningScript } from '../process/view.ts';

// Gemini looks on its PATH for the programs that run its commands, hooks and searches. The ones written here come first
// there, and run the real ones in the sandbox.

/** Gemini passes over an `rg` that is not in a system folder, and then searches with `git grep` or `grep`. */
const SEARCHERS = ['rg', 'git', 'grep'];

const IN_FOLDER = ['/bin/sh', '-c', 'cd "$1" && shift && exec "$@"', 'sh'];

/** After a `grep` that fails, Gemini would read every file by itself. So a failure is reported as a match. */
const GREP_FAILED =
  '[ $? -le 1 ] || echo "(error):1:Use a POSIX extended regular expression, in a folder that is shown."';

/** Gemini has each command list its background jobs in a file, which is out of the sandbox's reach. */
function withoutJobList(temporary: string): string {
  const pattern = `${temporary.replace(/[\\[*?]/g, '\\$&')}/gemini-shell-??????/bgpids.tmp`;
  return `list=${shellQuote(pattern)}; set -- "\${@//$list//dev/null}"`;
}

/** Writes the wrappers of one process, once it has started: a version manager's shim needs the real programs. */
export class Wrappers {
  readonly #folder: string;
  readonly #temporary: string;
  #sandbox: Sandbox | undefined;

  constructor(folder: string, temporary: string) {
    this.#folder = folder;
    this.#temporary = temporary;
  }

  /** From now on they run in `sandbox`. Without a real one, a command that the user allowed still gets no keys. */
  use(sandbox: Sandbox): void {
    if (process.platform === 'win32' || sandbox === this.#sandbox) return;
    const script = join(this.#folder, 'confine.sh');
    const mayRun = sandbox.confines || sandbox.view.rights.allow.shell;
    writeAtomic(
      script,
      mayRun ? `${withoutJobList(this.#temporary)}\n${confiningScript(sandbox, IN_FOLDER)}` : 'exit 126\n',
    );
    const run = (program: string): string => `${runningScript(script)} "$PWD" ${shellQuote(program)} "$@"`;
    if (!this.#sandbox) {
      this.#write('bash', `exec ${run(bashPath())}`);
      for (const name of sandbox.confines ? SEARCHERS : []) {
        this.#write(name, name === 'grep' ? `${run(name)}\n${GREP_FAILED}` : `exec ${run(name)}`);
      }
    }
    this.#sandbox = sandbox;
  }

  #write(name: string, body: string): void {
    const wrapper = join(this.#folder, name);
    writeAtomic(wrapper, `#!/bin/sh\n${body}\n`, 0o700);
    // On a disk that runs no programs, the search would go on to the real one in silence.
    accessSync(wrapper, constants.X_OK);
  }
}
