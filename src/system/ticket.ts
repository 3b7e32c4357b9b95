import { readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';

export const readTicket = (file: string): { path: string; token: string } => JSON.parse(readFileSync(file, 'utf8'));

/** Connects to the process that issued a ticket. */
export function redeemTicket(file: string): Socket {
  const { path, token } = readTicket(file);
  const socket = connect(path);
  socket.write(token);
  return socket;
}
