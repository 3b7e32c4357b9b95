import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { allowancesSchema } from '../src/config/allowances.ts';
import { runShell } from '../src/sandbox/shell.ts';
import { removeTree } from '../src/system/files.ts';
import { plain, shellQuote } from '../src/system/text.ts';

const CREWMESH = resolve(import.meta.dirname, '../dist/crewmesh.cjs');

export const testScript = (module: string, assertions: string): string =>
  `import { deepStrictEqual as equal, throws } from 'node:assert';\nimport * as m from './${module}';\n\n${assertions}\n`;

/** A scratch git repo, with `files` committed. */
export class Project implements Disposable {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), 'crewmesh-eval-')));

  constructor(files: Record<string, string>) {
    this.write({ 'package.json': '{ "type": "module" }\n', ...files });
    this.git('init', '-q', '-b', 'main');
    this.git('add', '.');
    this.git('commit', '-qm', 'Start', '--no-gpg-sign', '--no-verify');
  }

  write(files: Record<string, string>): void {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(this.folder, name)), { recursive: true });
      writeFileSync(join(this.folder, name), content);
    }
  }

  git(...args: string[]): string {
    const author = ['-c', 'user.name=Eval', '-c', 'user.email=eval@example.invalid'];
    return execFileSync('git', [...author, ...args], { cwd: this.folder, encoding: 'utf8' });
  }

  /** Runs a crewmesh command here, and gives what it printed for `--json`. */
  crewmesh<Result>(...args: string[]): Result {
    const { stdout, stderr } = spawnSync(process.execPath, [CREWMESH, ...args, '--json'], {
      cwd: this.folder,
      encoding: 'utf8',
    });
    const result = stdout.startsWith('{') ? JSON.parse(stdout) : undefined;
    if (!result?.id) throw new Error(plain(`crewmesh ${args[0]} started no job: ${stderr || stdout}`));
    return result;
  }

  /** The script imports a model's code, so it runs in the sandbox. */
  async passes(script: string): Promise<boolean> {
    const rights = { write: false, shell: true, directories: [], files: [], allow: allowancesSchema.parse({}) };
    const limits = { signal: new AbortController().signal, timeoutMs: 30_000 };
    // Code that ends the process early must not pass.
    const command = `node --input-type=module -e ${shellQuote(`${script}console.log('all', 'passed');`)}`;
    const { code, output } = await runShell(command, { folder: this.folder, rights, ...limits });
    return code === 0 && output.includes('all passed');
  }

  [Symbol.dispose](): void {
    removeTree(this.folder);
  }
}
