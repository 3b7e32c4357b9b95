import { chmodSync, lstatSync, mkdirSync, readFileSync, readlinkSync, rmSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { CrewError, messageOf } from '../system/errors.ts';
import { decodeText, ifPresent, realPath, writeAtomic } from '../system/files.ts';
import { type Format, valueAt } from './format.ts';
import { jsonFormat } from './json-format.ts';
import { tomlFormat } from './toml-format.ts';

const BOM = '\uFEFF';

export const formatOf = (file: string): Format => (file.endsWith('.toml') ? tomlFormat : jsonFormat);

/** The file that a write must go to, so that a symlinked dotfile stays a link, even one that points at nothing yet. */
export function targetOf(file: string): string {
  const real = realPath(file);
  return ifPresent(() => lstatSync(real))?.isSymbolicLink()
    ? targetOf(resolve(dirname(real), readlinkSync(real)))
    : real;
}

/** Runs `work` on a file's text, without its byte order mark. Whatever fails, the error names the file. */
function withText<T>(file: string, work: (text: string | undefined, mark: string) => T): T {
  try {
    const bytes = ifPresent(() => readFileSync(file));
    return work(bytes && decodeText(bytes, file), bytes?.toString('utf8', 0, 3) === BOM ? BOM : '');
  } catch (error) {
    if (error instanceof CrewError && error.message.startsWith(file)) throw error;
    throw new CrewError(
      'bad_config',
      `${file}: ${messageOf(error)}.`,
      'It was left as it is. Correct it and try again.',
    );
  }
}

export const readSetting = (file: string, path: string[]): unknown =>
  withText(file, (text = '') => valueAt(formatOf(file).parse(text), path));

/** A file's content before and after, where `undefined` is no file. */
export interface Rewrite {
  file: string;
  before?: string;
  after?: string;
}

export function planRewrite(file: string, change: (text: string | undefined) => string | undefined): Rewrite {
  return withText(file, (text, mark) => {
    const marked = (content?: string): string | undefined => (content === undefined ? undefined : mark + content);
    return { file, before: marked(text), after: marked(change(text)) };
  });
}

/** Keeps the file's mode. A new one is private, since hosts keep keys in these files. */
export function rewrite({ file, after }: Rewrite): void {
  const target = targetOf(file);
  if (after === undefined) {
    rmSync(target, { force: true });
    return;
  }
  const mode = (ifPresent(() => statSync(target))?.mode ?? 0o600) & 0o777;
  mkdirSync(dirname(target), { recursive: true });
  writeAtomic(target, after, mode);
  chmodSync(target, mode);
}
