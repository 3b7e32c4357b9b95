import type { Readable } from 'node:stream';

/**
 * Yields a stream's lines in time linear in their length. Splits on \n alone: `readline` also splits on U+2028, which
 * JSON may hold raw. A line past `maxLength` characters throws `tooLong()`.
 */
export async function* readLines(
  stream: Readable,
  limit?: { maxLength: number; tooLong: () => Error },
): AsyncGenerator<string> {
  let pending = '';
  for await (const chunk of stream.setEncoding('utf8') as AsyncIterable<string>) {
    const parts = chunk.split('\n');
    const unfinished = parts.pop() ?? '';
    for (const part of parts) {
      yield pending + part;
      pending = '';
    }
    pending += unfinished;
    if (limit && pending.length > limit.maxLength) throw limit.tooLong();
  }
  if (pending) yield pending;
}

export function jsonOrUndefined(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
