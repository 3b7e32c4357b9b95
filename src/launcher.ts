#!/usr/bin/env node
// The `crewmesh` command. For a host it only relays bytes to a detached server: hosts kill the process they started,
// and background jobs have to outlive that.
import { bossMayBeOn } from './config/boss-hint.ts';
import { packageFile } from './system/locations.ts';

/** Long enough for a server without background jobs to end its agents, short enough that no host notices. */
const FAREWELL_MS = 100;

async function loadServer(): Promise<typeof import('./serve.ts')> {
  return (await import('./system/code-cache.ts')).loadCached(packageFile('dist', 'serve.cjs'), 'serve');
}

async function load(use: string): Promise<typeof import('./main.ts')> {
  return (await import('./system/code-cache.ts')).loadCached(packageFile('dist', 'main.cjs'), use);
}

async function relayToServer(): Promise<void> {
  const { spawn } = await import('node:child_process');
  const server = spawn(process.execPath, [__filename, 'serve'], {
    detached: true,
    stdio: ['pipe', 'pipe', 'ignore'],
    windowsHide: true,
  });
  const leave = (): never => process.exit(0);
  let hasHeard = false;
  let hostIsGone = false;
  server.stdin.on('error', () => {});
  server.stdout.once('data', () => {
    hasHeard = true;
    if (hostIsGone) setTimeout(leave, FAREWELL_MS);
  });
  server.stdout.pipe(process.stdout).on('error', leave);
  process.stdin.pipe(server.stdin);
  process.stdin.once('end', () => {
    hostIsGone = true;
    if (hasHeard) setTimeout(leave, FAREWELL_MS);
  });
  server.once('close', async (code, signal) => {
    if (code === 0) leave();
    process.stderr.write(
      `crewmesh: the server ended (${signal ?? `exit ${code}`}). \`crewmesh doctor\` may say why.\n`,
    );
    await (await load('recover')).recover();
    process.exit(1);
  });
}

/** The MCP server of an agent with `crew_tools`: a line to the server that runs it. */
async function relayToOwner(accessFile: string): Promise<void> {
  const socket = (await import('./system/socket-client.ts')).connectWith(accessFile);
  process.stdin.pipe(socket).pipe(process.stdout);
  socket.on('error', () => process.exit(1)).once('close', () => process.exit(0));
}

async function start(args: string[]): Promise<void> {
  const [command, operand] = args;
  if (args.length === 0 ? !process.stdin.isTTY : command === 'mcp' && args.length === 1) return relayToServer();
  if (command === 'crew' && operand) return relayToOwner(operand);
  if (command === 'serve') return (await loadServer()).serve();
  // Its input is still read, or Claude Code would meet a broken pipe.
  if (command === 'hook' && operand === 'boss' && !bossMayBeOn()) return void process.stdin.resume();
  const use = ['run', 'message', 'hook'].includes(command ?? '') ? `cli-${command}` : 'cli';
  return (await load(use)).runCommand(args);
}

void start(process.argv.slice(2));
