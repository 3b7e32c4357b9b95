import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { settingsFolder } from '../../config/hosts.ts';
import type { LoadedConfig } from '../../config/load.ts';
import type { WorkerProfile } from '../../config/schema.ts';
import { messageOf } from '../../system/errors.ts';
import type { ConversationSetup, Readiness } from '../agent.ts';
import { packagedVersion, requireProgram, requireVersion } from '../process/cli.ts';
import { checkByConnecting } from '../process/connecting.ts';
import type { Connection, Launcher } from '../process/conversation.ts';
import { GEMINI } from './failures.ts';
import { startGemini } from './launch.ts';
import { rememberedModels } from './models.ts';
import { openSession } from './session.ts';
import { authTypeOf, geminiEnvironment } from './settings.ts';

// Gemini takes a second to start. So a quick check reads its files, and starts it only if they show no login.

const PAYERS: Record<string, string> = {
  'gemini-api-key': 'a Gemini API key',
  'oauth-personal': 'a Google login',
  'vertex-ai': 'Vertex AI',
  gateway: 'the gateway at GOOGLE_GEMINI_BASE_URL',
};

function showsLogin(env: NodeJS.ProcessEnv): boolean {
  const type = authTypeOf(env);
  if (type === 'oauth-personal') return existsSync(join(settingsFolder('gemini', env), 'oauth_creds.json'));
  return type === 'gateway' || (type === 'gemini-api-key' && Boolean(env.GEMINI_API_KEY));
}

async function connect(launcher: Launcher, setup: ConversationSetup): Promise<Connection> {
  const session = await openSession(await startGemini(launcher, setup), setup);
  requireVersion(GEMINI, session.about?.version ?? '');
  return session;
}

export async function readiness(config: LoadedConfig, profile?: WorkerProfile, quick = false): Promise<Readiness> {
  try {
    const version = packagedVersion(requireProgram(GEMINI), '@google/gemini-cli');
    requireVersion(GEMINI, version ?? '');
    const env = geminiEnvironment(profile);
    const login = PAYERS[authTypeOf(env)] ?? authTypeOf(env);
    if (quick && version && showsLogin(env)) {
      return { ready: true, detail: `${version}, has a login`, login, models: rememberedModels() };
    }
    const checked = await checkByConnecting(GEMINI.title, connect, { config, profile });
    return checked.ready ? { ...checked, login } : checked;
  } catch (error) {
    return { ready: false, detail: messageOf(error) };
  }
}
