import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** Every file, link and folder under `folder`, with content and mode, but for crewmesh's own state. */
export function contentsOf(folder) {
  const describe = (entry, path) => {
    if (entry.isSymbolicLink()) return `-> ${readlinkSync(path)}`;
    return entry.isFile() ? `${statSync(path).mode} ${readFileSync(path, 'latin1')}` : 'folder';
  };
  return Object.fromEntries(
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .map((entry) => [entry, join(entry.parentPath, entry.name)])
      .filter(([, path]) => !path.startsWith(join(folder, '.local')))
      .map(([entry, path]) => [path, describe(entry, path)]),
  );
}
