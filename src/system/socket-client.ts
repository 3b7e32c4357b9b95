import { readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';

export const readAccessFile = (file: string): { path: string; token: string } => JSON.parse(readFileSync(file, 'utf8'));

/** Connects to the process that issued an access file. */
export function connectWith(file: string): Socket {
  const { path, token } = readAccessFile(file);
  const socket = connect(path);
  socket.write(token);
  return socket;
}
