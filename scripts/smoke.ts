// `npm run smoke [-- AGENT…]`: gives each agent that is ready one tiny task, on your own logins. It costs a few cents.
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { connect } from '../src/mcp/client.ts';
import { plain } from '../src/system/text.ts';

const TIMEOUT_MS = 180_000;

const folder = mkdtempSync(join(tmpdir(), 'crewmesh-smoke-'));
// The word is in no prompt, so the right answer takes a login, a model and a working tool.
const word = `smoke-${randomBytes(4).toString('hex')}`;
writeFileSync(join(folder, 'word.txt'), `${word}\n`);

const server = await connect('smoke', {
  file: process.execPath,
  args: [resolve(import.meta.dirname, '../dist/crewmesh.cjs'), 'mcp'],
  cwd: folder,
  env: { ...process.env, CREWMESH_PROVIDER: '' },
});

function report(verdict: string, agent: string, detail: string): void {
  console.log(`${verdict.padEnd(7)} ${agent}: ${plain(detail).trim().replaceAll('\n', '\n        ')}`);
}

async function passes(agent: string): Promise<boolean> {
  const prompt = 'Read word.txt in the working directory, and reply with its content and nothing else.';
  let { text } = await server.call(`ask_${agent}`, { prompt, timeout_ms: TIMEOUT_MS });
  while (/^job_\w+ (queued|running)/.test(text)) {
    ({ text } = await server.call('wait_job', { job_id: text.split(' ')[0] }));
  }
  const passed = /^job_\w+ done/.test(text) && text.includes(word);
  report(passed ? 'ok' : 'FAILED', agent, passed ? text.split('\n')[0] : `${text}\nThe right answer was ${word}.`);
  return passed;
}

async function readyAgents(): Promise<string[]> {
  const { text } = await server.call('list_workers', {});
  const rows = [...text.matchAll(/^(\S+): (ready|not ready) · (.*)/gm)];
  if (rows.length === 0) console.log(text);
  for (const [, agent, state, detail] of rows) if (state !== 'ready') report('skipped', agent, detail);
  return rows.flatMap(([, agent, state]) => (state === 'ready' ? [agent] : []));
}

try {
  const agents = process.argv.length > 2 ? process.argv.slice(2) : await readyAgents();
  const passed = (await Promise.all(agents.map(passes))).filter(Boolean).length;
  console.log(agents.length > 0 ? `${passed} of ${agents.length} passed.` : 'No agent is ready.');
  if (passed === 0 || passed < agents.length) process.exitCode = 1;
} finally {
  await server.close();
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}
