// What users stored with one release opens whole in every later one. The fixtures are never edited, only added to.
import { mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.ts';
import { configSchema } from '../src/config/schema.ts';
import { SnapshotStore } from '../src/workspace/snapshots/store.ts';
import { runs, startWorld, steps } from './rig/index.ts';

const FIXTURES = join(import.meta.dirname, 'fixtures');

describe.each(readdirSync(FIXTURES))('%s', (format) => {
  test('a config keeps every setting', () => {
    const text = readFileSync(join(FIXTURES, format, 'config.json'), 'utf8');
    expect(configSchema.parse(parseConfig('config.json', text))).toMatchObject(JSON.parse(text));
  });

  test('a job is listed, read and followed up', async () => {
    const world = await startWorld({ script: ({ texts }) => texts.join(' ') });
    const state = join(FIXTURES, format, 'state');
    for (const file of readdirSync(state, { recursive: true })) {
      if (!statSync(join(state, file)).isFile()) continue;
      world.write(
        `~/.local/state/crewmesh/${file}`,
        readFileSync(join(state, file), 'utf8').replaceAll('/PROJECT', world.project),
      );
    }
    const [{ id }] = JSON.parse((await world.cli(['jobs', '--json'])).stdout);
    expect((await world.cli(['wait', id])).stdout).toMatch(/ done .*Noted: And 0815\./s);
    expect((await world.cli(['show', id])).stdout).toContain('test-host asked local (read-only): Remember 4711.');
    expect((await world.cli(['message', id, 'Go on.'])).stdout).toContain('Remember 4711. And 0815. Go on.');
  });

  test('the work of writers is shown, applied, undone and followed up', async () => {
    const { jobs, project, home } = JSON.parse(readFileSync(join(FIXTURES, format, 'writers.json'), 'utf8'));
    const world = await startWorld({ files: project, script: steps('', runs('echo mended >> d.txt'), 'Mended.') });
    const store = new SnapshotStore(world.project).key;
    const here = (text) =>
      text.replaceAll('/PROJECT', world.project).replaceAll('/HOME', world.home).replaceAll('STORE_KEY', store);
    for (const [path, content] of Object.entries(home)) {
      world.write(`~/${here(path)}`, content.base64 ? Buffer.from(content.base64, 'base64') : here(content));
    }
    // The fixture holds no empty folders.
    mkdirSync(world.path(`~/.local/share/crewmesh/snapshots/${store}/refs`));

    expect((await world.cli(['diff', jobs.failed])).stdout).toContain('\n-d\n+failed\n');
    for (const args of [
      ['undo', jobs.landed],
      ['undo', jobs.inPlace],
      ['apply', jobs.undone],
      ['message', jobs.failed, 'Mend it.'],
    ]) {
      expect(await world.cli(args)).toMatchObject({ code: 0 });
    }
    expect(Object.keys(project).map(world.read)).toEqual(['a\n', 'b\n', 'undone\n', 'failed\nmended\n']);
  });
});
