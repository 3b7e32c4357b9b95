// Makes the real Pi work in a world. It needs Node 22.19 or later, which .ci/run installs beside an older Node.
import { existsSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { cannotRun } from './needs.ts';
import { CLI_FOLDER } from './world.ts';

const [major, minor] = process.versions.node.split('.').map(Number);
const NODE =
  major > 22 || (major === 22 && minor >= 19)
    ? process.execPath
    : join(homedir(), '.cache/crewmesh-test/node22/bin/node');
const PI = join(CLI_FOLDER, 'pi');

/** Call first, with the test's context. */
export function needsPi(context) {
  if (existsSync(NODE) && existsSync(PI)) return;
  cannotRun(context, 'Pi needs `npm ci` in test/clis and Node 22.19 or later: .ci/run installs both.');
}

/** Puts `pi` on the world's PATH, on the scripted model, where its requests have `agent: 'pi'`. */
export function addPi(world) {
  // The sandbox shows what the PATH leads to.
  symlinkSync(NODE, join(world.bin, 'node-for-pi'));
  world.write(join(world.bin, 'pi'), `#!/bin/sh\nPI_OFFLINE=1 exec "${NODE}" "${PI}" "$@"\n`, 0o755);
  world.write('~/.pi/agent/settings.json', { defaultProvider: 'scripted', defaultModel: 'pi-scripted' });
  world.write('~/.pi/agent/models.json', {
    providers: {
      scripted: {
        baseUrl: `${world.model.url}/v1`,
        api: 'openai-completions',
        apiKey: 'scripted-pi-key',
        models: [{ id: 'pi-scripted', input: ['text', 'image'] }, { id: 'pi-other' }],
      },
    },
  });
  return world;
}
