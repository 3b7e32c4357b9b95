import { createHash } from 'node:crypto';
import type { BigIntStats } from 'node:fs';

// Git's index format (see gitformat-index). Git has no command that sets what an index knows of a file's times, short
// of reading the whole file again, and reading an index here is far cheaper than starting git.

const HEADER_BYTES = 12;
const MTIME = 8;
const MODE = 24;
const SIZE = 36;
const ID = 40;
const FLAGS = 60;
const NAME = 62;
const SHA1_BYTES = 20;
const EXTENDED = 0x4000;
const STAGE = 0x3000;
const NAME_LENGTH = 0xfff;

/** One file of an index. It reads and writes the bytes of the index that it came from. */
export class IndexEntry {
  readonly path: string;
  readonly #bytes: Buffer;
  readonly #at: number;

  constructor(path: string, bytes: Buffer, at: number) {
    this.path = path;
    this.#bytes = bytes;
    this.#at = at;
  }

  /** An entry that knows nothing of the disk. */
  static of(path: string, { mode, id }: { mode: string; id: string }): IndexEntry {
    const bytes = Buffer.alloc(NAME);
    bytes.writeUInt32BE(Number.parseInt(mode, 8), MODE);
    bytes.write(id, ID, 'hex');
    return new IndexEntry(path, bytes, 0);
  }

  get id(): string {
    return this.#bytes.toString('hex', this.#at + ID, this.#at + FLAGS);
  }

  get mode(): string {
    return this.#number(MODE).toString(8);
  }

  get size(): number {
    return this.#number(SIZE);
  }

  /** In seconds. */
  get mtime(): number {
    return this.#number(MTIME) + this.#number(MTIME + 4) / 1e9;
  }

  /** False for a submodule, one side of a conflict, and what is left out of a sparse checkout or only announced. */
  get isPlain(): boolean {
    return (this.#bytes.readUInt16BE(this.#at + FLAGS) & (EXTENDED | STAGE)) === 0 && /^1[02]0/.test(this.mode);
  }

  get isInConflict(): boolean {
    return (this.#bytes.readUInt16BE(this.#at + FLAGS) & STAGE) !== 0;
  }

  hasContentOf(other: IndexEntry): boolean {
    return this.#bytes.compare(other.#bytes, other.#at + ID, other.#at + FLAGS, this.#at + ID, this.#at + FLAGS) === 0;
  }

  setTimes({ ctimeNs, mtimeNs }: BigIntStats): void {
    for (const [index, time] of [ctimeNs, mtimeNs].entries()) {
      this.#bytes.writeUInt32BE(Number(BigInt.asUintN(32, time / 1_000_000_000n)), this.#at + index * MTIME);
      this.#bytes.writeUInt32BE(Number(BigInt.asUintN(32, time % 1_000_000_000n)), this.#at + index * MTIME + 4);
    }
  }

  /** In version 2 of the format, with no flags. */
  serialise(): Buffer {
    const length = Buffer.byteLength(this.path);
    const bytes = Buffer.allocUnsafe((NAME + length + 8) & ~7).fill(0);
    this.#bytes.copy(bytes, 0, this.#at, this.#at + FLAGS);
    bytes.writeUInt16BE(Math.min(length, NAME_LENGTH), FLAGS);
    bytes.write(this.path, NAME);
    return bytes;
  }

  #number(offset: number): number {
    return this.#bytes.readUInt32BE(this.#at + offset);
  }
}

/** The entries of a SHA-1 index of version 2, 3 or 4. Throws if it is damaged. */
export function parseIndex(bytes: Buffer): IndexEntry[] {
  const isCompressed = bytes.readUInt32BE(4) === 4;
  const entries: IndexEntry[] = [];
  let previous: Buffer = Buffer.alloc(0);
  for (let at = HEADER_BYTES, left = bytes.readUInt32BE(8); left > 0; left--) {
    let start = at + NAME + (bytes.readUInt16BE(at + FLAGS) & EXTENDED ? 2 : 0);
    // Version 4 begins each name with the number of bytes to drop from the end of the one before.
    let dropped = -1;
    for (let hasMore = isCompressed; hasMore; start++) {
      dropped = ((dropped + 1) << 7) | (bytes.readUInt8(start) & 0x7f);
      hasMore = bytes.readUInt8(start) > 0x7f;
    }
    const end = bytes.indexOf(0, start);
    if (isCompressed)
      previous = Buffer.concat([previous.subarray(0, previous.length - dropped), bytes.subarray(start, end)]);
    entries.push(new IndexEntry(isCompressed ? previous.toString() : bytes.toString('utf8', start, end), bytes, at));
    at = isCompressed ? end + 1 : at + ((end - at + 8) & ~7);
  }
  return entries;
}

export const byPath = (entries: IndexEntry[]): Map<string, IndexEntry> =>
  new Map(entries.map((entry) => [entry.path, entry]));

/** Renews the checksum of an index whose entries were edited. */
export function sealIndex(bytes: Buffer): Buffer {
  const end = bytes.length - SHA1_BYTES;
  createHash('sha1').update(bytes.subarray(0, end)).digest().copy(bytes, end);
  return bytes;
}

/** The entries must be sorted by path. */
export function buildIndex(entries: IndexEntry[]): Buffer {
  const header = Buffer.alloc(HEADER_BYTES);
  header.write('DIRC');
  header.writeUInt32BE(2, 4);
  header.writeUInt32BE(entries.length, 8);
  return sealIndex(Buffer.concat([header, ...entries.map((entry) => entry.serialise()), Buffer.alloc(SHA1_BYTES)]));
}
