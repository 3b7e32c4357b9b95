import { lstatSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { editedConfig } from '../../../config/edit.ts';
import { findProjectConfig, loadConfig, readProjectConfig, userConfigFile } from '../../../config/load.ts';
import { parseConfig } from '../../../config/parse.ts';
import { isTrusted, trust } from '../../../config/trust.ts';
import { CrewError, messageOf } from '../../../system/errors.ts';
import { makePrivateFolder, readSavedText, realPath, writeAtomic } from '../../../system/files.ts';
import { oneLine, someOf } from '../../../system/text.ts';
import { untrusted } from '../../workers.ts';
import { providersOf } from '../backends.ts';
import { describeModel, effectiveConfig } from './check.ts';
import { configFor, type Detected, detectServers, noServer } from './detect.ts';
import { tryToolCall } from './trial.ts';

interface Destination {
  scope?: 'project' | 'user';
  overwrite?: boolean;
  folder?: string;
}

function describeServer(server: Detected): string {
  const [first, ...others] = server.models;
  if (!first) return `${server.kind} at ${server.endpoint.root}: no model. Run \`ollama pull NAME\`.`;
  const more = others.length > 0 ? ` (also ${someOf(others.map(({ name }) => oneLine(name)))})` : '';
  return describeModel(server, first) + more;
}

/** What was found, in lines for a person or a model. Key variables are named, never shown. */
export function describeDetected(servers: Detected[]): string {
  const keys = Object.keys(process.env).filter((name) => /_API_KEY$/.test(name) && process.env[name]);
  return [
    ...(servers.length > 0 ? servers.map(describeServer) : [noServer().message]),
    `Key variables that are set: ${keys.sort().join(', ') || 'none'}.`,
  ].join('\n');
}

interface Target {
  file: string;
  /** The text to add to. */
  kept?: string;
  /** It is there and not trusted, so it is replaced whole, or writing would lend trust to what came with the repo. */
  isUntrusted?: boolean;
}

function userTarget(): Target {
  const file = realPath(userConfigFile());
  makePrivateFolder(dirname(file));
  return { file, kept: readSavedText(file) };
}

function projectTarget(folder: string): Target {
  const file = findProjectConfig(folder);
  if (!file) return { file: join(folder, 'crewmesh.config.json') };
  const parts = basename(dirname(file)) === '.crewmesh' ? [file, dirname(file)] : [file];
  if (parts.some((path) => lstatSync(path).isSymbolicLink())) {
    throw new CrewError('refused', `${file} is behind a symlink, which could lead anywhere.`, 'Edit it by hand.');
  }
  const text = readProjectConfig(file) ?? '';
  return isTrusted(file, text) ? { file, kept: text } : { file, isUntrusted: true };
}

/** Adds the servers and a default `verify` to a config file, keeping the rest of it and its comments. */
export function writeConfig(servers: Detected[], destination: Destination, verify?: string): string {
  const { scope = 'project', overwrite, folder = process.cwd() } = destination;
  if (servers.length === 0 && !verify) throw noServer();
  const withModels = servers.filter(({ models }) => models.length > 0);
  const { providers, workers, defaultWorker } = configFor(withModels.length > 0 ? withModels : servers);

  const { file, isUntrusted, kept } = scope === 'user' ? userTarget() : projectTarget(folder);
  // Other commands write these files too, and adding the first worker to one overwrites nothing.
  const before = parseConfig(file, kept ?? '');
  const hasWorkers = Object.keys({ ...before.providers, ...before.workers }).length > 0;
  if ((isUntrusted || (hasWorkers && defaultWorker)) && !overwrite) {
    throw new CrewError('refused', `${file} exists already.`, 'To change it, pass `overwrite` (--overwrite).');
  }
  const changes = [
    ...Object.entries(providers).map(([name, value]) => ({ path: ['providers', name], value })),
    ...Object.entries(workers).map(([name, value]) => ({ path: ['workers', name], value })),
    { path: ['defaultWorker'], value: defaultWorker },
    { path: ['verify'], value: verify },
  ];
  const text = editedConfig(
    file,
    kept ?? '{\n  "version": 1\n}\n',
    changes.filter(({ value }) => value),
  );
  writeAtomic(file, text, scope === 'user' ? 0o600 : 0o666);
  if (scope === 'project') trust(file, text);
  const winner = ['CREWMESH_BASE_URL', 'CREWMESH_CONFIG'].find((name) => process.env[name]);
  return [
    `Wrote ${file}.`,
    defaultWorker && `The default worker is "${defaultWorker}".`,
    verify && `The default \`verify\` is \`${oneLine(verify)}\`: a writer's work lands only if that passes.`,
    winner && `${winner} is set, and comes first.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** Has each local worker make a real tool call on each of its servers. */
export async function checkToolCalls(folder: string | undefined): Promise<{ passed: boolean; report: string }> {
  const loaded = loadConfig(folder);
  if (loaded.untrustedFile) throw untrusted(loaded.untrustedFile);
  const config = await effectiveConfig(loaded);
  const lines: string[] = [];
  let passed = true;
  // One at a time: two models may not fit in one GPU.
  for (const [name, worker] of Object.entries(config.workers)) {
    if (!('provider' in worker)) continue;
    for (const { provider } of providersOf(worker, config)) {
      try {
        lines.push(`${name}: ready. ${await tryToolCall(provider, worker)}`);
      } catch (error) {
        passed = false;
        lines.push(`${name}: not ready. ${messageOf(error)}`);
      }
    }
  }
  return { passed, report: lines.join('\n') };
}

/** The `setup` tool. It takes no URL: a model must not be able to point the worker, and a key, at a server. */
export async function runSetup(options: Destination & { action: 'detect' | 'write' | 'check' }): Promise<string> {
  if (options.action === 'check') {
    const { passed, report } = await checkToolCalls(options.folder);
    if (passed) return report;
    throw new CrewError('agent_failed', report, '\nMend that and check again.');
  }
  const servers = await detectServers({ maxAgeMs: 0 });
  const found = describeDetected(servers);
  return options.action === 'write' ? `${found}\n${writeConfig(servers, options)}` : found;
}
