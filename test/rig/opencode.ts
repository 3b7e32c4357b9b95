import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { REPO } from './world.ts';

/** Adds the real OpenCode to a world as the agent `opencode`, on the scripted model. */
export async function addOpenCode(world, config = readFileSync(join(REPO, 'examples/opencode.json'), 'utf8')) {
  world.configure(config);
  world.env.OPENCODE_DISABLE_MODELS_FETCH = '1';
  const options = { baseURL: `${world.model.url}/v1`, apiKey: 'scripted' };
  const provider = { scripted: { npm: '@ai-sdk/openai-compatible', options, models: { one: {}, two: {} } } };
  world.write('~/.config/opencode/opencode.json', { model: 'scripted/one', provider });
  await world.run('opencode', ['models']);
  return world;
}
