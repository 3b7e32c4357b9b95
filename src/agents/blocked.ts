// An answer whose last line is `BLOCKED: reason` ends its job as `blocked`. A model may write that line itself, and an
// adapter adds it for a question that the model tried to put through a tool of its CLI.

export const withQuestion = (answer: string, question: string): string =>
  `${answer.trimEnd()}\n\nBLOCKED: ${question.trim().replace(/\s+/g, ' ')}`.trimStart();

/** Models often set the word in bold or as code. */
export function blockedReason(answer: string): string | undefined {
  const text = answer.trimEnd();
  return /^[\s*_`]*BLOCKED[*_`]*:[\s*_`]*(\S.*)/.exec(text.slice(text.lastIndexOf('\n') + 1))?.[1];
}
