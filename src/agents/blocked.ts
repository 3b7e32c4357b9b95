// An answer with a line `BLOCKED: reason` ends its job as `blocked`. A model may write that line itself, and an
// adapter adds it for a question that the model tried to put through a tool of its CLI.

export const withQuestion = (answer: string, question: string): string =>
  `${answer.trimEnd()}\n\nBLOCKED: ${question.trim().replace(/\s+/g, ' ')}`.trimStart();

/** Models often set the word in bold, as code or as a heading, and put the reason on the next line. */
const BLOCKED_LINE = /^[ #*_`]*BLOCKED[*_`]*:[\s*_`]*(\S.*)/gm;
const NO_REASON = /^(none|no|nothing|n\/a|false|not blocked)\W*$/i;
const CODE_BLOCK = /^ *```.*\n[\s\S]*?^ *```/gm;

/** A writer was told of the line, and may explain itself below it. From any other agent only the last line counts. */
export function blockedReason(answer: string, isWriter: boolean): string | undefined {
  const text = answer.trimEnd();
  const said = isWriter ? text.replace(CODE_BLOCK, '') : text.slice(text.lastIndexOf('\n') + 1);
  return [...said.matchAll(BLOCKED_LINE)].map((match) => match[1] ?? '').findLast((reason) => !NO_REASON.test(reason));
}
