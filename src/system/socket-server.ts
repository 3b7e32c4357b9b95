import { randomBytes } from 'node:crypto';
import { chmodSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { writeAtomic } from './files.ts';
import { lazy } from './lazy.ts';
import { ownerId } from './owner.ts';

// How other processes reach this one. An access file is a private file that holds the address and a token, so the token is
// never in an argument list. A connection starts with the token, which decides who answers it.

const TOKEN_LENGTH = 48;

type Handlers = Map<string, (socket: Socket) => void>;

/**
 * Not in the state folder: a socket's path may be only about 100 bytes long. Not in TMPDIR: that may go with the host,
 * and sandboxes hide /tmp.
 */
const socketPath = (owner: string): string =>
  process.platform === 'win32' ? `\\\\.\\pipe\\crewmesh-${owner}` : `/tmp/crewmesh-${owner}.sock`;

function greet(socket: Socket, handlers: Handlers): void {
  socket.on('error', () => {});
  const readToken = (): void => {
    const token = socket.read(TOKEN_LENGTH) as Buffer | null;
    if (!token) return;
    socket.off('readable', readToken);
    const handle = handlers.get(token.toString());
    if (handle) handle(socket);
    else socket.destroy();
  };
  socket.on('readable', readToken);
}

/** This process's one socket, and who answers for each token. */
const listener = lazy((): { path: string; handlers: Handlers } => {
  const path = socketPath(ownerId());
  const handlers: Handlers = new Map();
  const server = createServer((socket) => greet(socket, handlers)).on('error', () => {});
  server.listen(path).unref();
  if (process.platform !== 'win32') {
    process.once('exit', () => rmSync(path, { force: true }));
    chmodSync(path, 0o600);
  }
  return { path, handlers };
});

/** Writes an access file whose bearer is handed to `handle`. Gives the way to void it. */
export function grantAccess(file: string, handle: (socket: Socket) => void): () => void {
  const { path, handlers } = listener();
  const token = randomBytes(TOKEN_LENGTH / 2).toString('hex');
  writeAtomic(file, JSON.stringify({ path, token }));
  handlers.set(token, handle);
  return () => {
    handlers.delete(token);
    rmSync(file, { force: true });
  };
}
