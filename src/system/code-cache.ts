import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { Script } from 'node:vm';
import { stateFolder } from './locations.ts';

/** Saving takes a few milliseconds, which only a short run would notice. */
const WORTH_SAVING_AFTER_S = 1;

function readCache(file: string, stamp: Buffer): Buffer | undefined {
  try {
    const content = readFileSync(file);
    return content.subarray(0, stamp.length).equals(stamp) ? content.subarray(stamp.length) : undefined;
  } catch {
    return undefined;
  }
}

function writeCache(file: string, content: Buffer): void {
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(`${file}.${process.pid}`, content, { mode: 0o600 });
    renameSync(`${file}.${process.pid}`, file);
  } catch {
    // Without a cache the next start is only slower.
  }
}

/**
 * Loads a CommonJS bundle with V8's compiled code from an earlier run. The cache is code, so it lives in the state
 * folder, which no sandbox can write. It is saved on exit, and so grows to cover all that this kind of `use` runs.
 */
export function loadCached<Exports>(bundle: string, use: string): Exports {
  const { size, ctimeMs } = statSync(bundle);
  // V8 itself checks only the length of the source.
  const stamp = Buffer.from(`${size} ${ctimeMs}`.padEnd(64));
  const file = stateFolder('code-cache', `${use}-${process.version}`);
  const cachedData = readCache(file, stamp);
  const source = [Buffer.from('(function(module,require,__dirname){'), readFileSync(bundle), Buffer.from('\n})')];
  // The build writes only ASCII. Read as Latin-1, megabytes of it are neither decoded nor copied into V8's heap.
  const script = new Script(Buffer.concat(source).toString('latin1'), {
    filename: bundle,
    cachedData,
  });
  const savedBytes = cachedData && !script.cachedDataRejected ? cachedData.length : 0;
  process.once('exit', () => {
    if (savedBytes > 0 && process.uptime() < WORTH_SAVING_AFTER_S) return;
    const compiled = script.createCachedData();
    if (compiled.length > savedBytes) writeCache(file, Buffer.concat([stamp, compiled]));
  });
  const loaded = { exports: {} };
  script.runInThisContext()(loaded, require, dirname(bundle));
  return loaded.exports as Exports;
}
