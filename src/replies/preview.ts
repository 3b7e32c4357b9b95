import { head, tail } from '../system/text.ts';

/** At most `length` characters of an answer: all of it, or its opening, its headings and its ending. */
export function preview(answer: string, length: number): string {
  if (answer.length <= length) return answer;
  const room = Math.max(0, length - 50);
  const middle = answer.slice(Math.floor(room * 0.4), answer.length - Math.floor(room * 0.3));
  let headings = '';
  for (const [heading] of middle.matchAll(/(?<=\n)#{1,6} .{1,200}\n/g)) {
    if (headings.length + heading.length > room * 0.3) break;
    headings += heading;
  }
  // Room that the headings do not need goes to the opening, but then it must not repeat them.
  const opening = head(answer, Math.floor(room * (headings ? 0.4 : 0.7)));
  const ending = tail(answer, Math.floor(room * 0.3));
  const leftOut = answer.length - opening.length - headings.length - ending.length;
  return `${opening}\n[… ${leftOut} characters left out]\n${headings}${headings && '[…]\n'}${ending}`;
}

/** The same for a host, which counts bytes. */
export function fitBytes(answer: string, bytes: number): string {
  for (let length = Math.min(answer.length, bytes); ; length = Math.floor(length * 0.8)) {
    const text = preview(answer, length);
    if (Buffer.byteLength(text) <= bytes || length < 100) return text;
  }
}
