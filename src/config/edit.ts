import { dirname } from 'node:path';
import { applyEdits, type JSONPath, modify } from 'jsonc-parser';
import { makePrivateFolder, readSavedText, realPath, writeAtomic } from '../system/files.ts';
import { userConfigFile } from './load.ts';
import { parseConfig } from './parse.ts';

/** The text of a config file with values set, or removed with `undefined`. Comments stay, and the result is valid. */
export function editedConfig(file: string, before: string, changes: { path: JSONPath; value: unknown }[]): string {
  parseConfig(file, before);
  const formattingOptions = { insertSpaces: true, tabSize: 2 };
  const after = changes.reduce(
    (text, { path, value }) => applyEdits(text, modify(text, path, value, { formattingOptions })),
    before,
  );
  parseConfig(file, after);
  return after;
}

/** Sets one value in the user's config, or removes it with `undefined`, keeping a symlinked file. */
export function editUserConfig(path: JSONPath, value: unknown): void {
  const file = realPath(userConfigFile());
  const after = editedConfig(file, readSavedText(file) ?? '{}\n', [{ path, value }]);
  makePrivateFolder(dirname(file));
  writeAtomic(file, after);
}
