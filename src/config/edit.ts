import { dirname } from 'node:path';
import { applyEdits, type JSONPath, modify } from 'jsonc-parser';
import { makePrivateFolder, readText, realPath, writeAtomic } from '../system/files.ts';
import { userConfigFile } from './load.ts';
import { parseConfig } from './parse.ts';

/** Sets one value in the user's config, or removes it with `undefined`, keeping comments and a symlinked file. */
export function editUserConfig(path: JSONPath, value: unknown): void {
  const file = realPath(userConfigFile());
  const before = readText(file) ?? '{}\n';
  parseConfig(file, before);
  const after = applyEdits(
    before,
    modify(before, path, value, { formattingOptions: { insertSpaces: true, tabSize: 2 } }),
  );
  parseConfig(file, after);
  makePrivateFolder(dirname(file));
  writeAtomic(file, after);
}
