import { posix } from 'node:path';

// A proof that only searches a file for the quote fails on any code that has the quote, and any fix cures it. What gives
// it away is that it does the same when the file can no longer be run.

const READS_TEXT = /grep\b|\b(rg|sed|awk|cat|head|tail|diff|open|read_?(file|text|to_string)\w*)\b/i;
const SEARCHES_FOLDERS = /\bgrep\b.* -[a-z]*r|\bgit grep\b|\brg\b/i;

/** Errs towards yes, which costs a run or two. */
export const mayOnlySearch = (proof: string, file: string): boolean =>
  SEARCHES_FOLDERS.test(proof) || (READS_TEXT.test(proof) && proof.includes(posix.basename(file)));

/** A syntax error in programs, in PHP and in templates. */
const NONSENSE = ')]} <?php )]} <% )]} %> {{ )]} }} {% )]} %} ';

/** The error comes first, since a shell runs what it has read. It adds no line, so the others keep their numbers. */
export const spoiled = (content: Buffer): Buffer => Buffer.concat([Buffer.from(NONSENSE), content]);
