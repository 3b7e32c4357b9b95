const OPENERS = ['<think>', '<thinking>', '[THINK]'];
const CLOSER = /<\/think(?:ing)?>|\[\/THINK\]/;

const opensWithThought = (text: string): boolean => OPENERS.some((opener) => text.trimStart().startsWith(opener));

/** A reply without the thoughts at its start. Tags further on are the answer's own text. */
export function withoutThoughts(text: string): string {
  const closer = CLOSER.exec(text);
  const rest = closer ? text.slice(closer.index + closer[0].length).trimStart() : '';
  if (opensWithThought(text)) return rest;
  if (!closer) return text;
  // Some chat templates write the opening tag themselves, so that the reply has only the closing one.
  const before = text.slice(0, closer.index);
  const closesTemplate = /(^|\n)$/.test(before) && !['```', ...OPENERS].some((mark) => before.includes(mark));
  return closesTemplate ? rest : text;
}

/** Passes a streamed reply on to `say`, but for a thought at its start. */
export function skipThoughts(say: (piece: string) => void): (piece: string) => void {
  let state: 'opening' | 'thinking' | 'speaking' = 'opening';
  let held = '';
  return (piece) => {
    if (state === 'speaking') return say(piece);
    held = state === 'opening' ? (held + piece).trimStart() : held + piece;
    if (state === 'opening' && opensWithThought(held)) state = 'thinking';
    if (state === 'thinking') {
      const closer = CLOSER.exec(held);
      held = closer ? held.slice(closer.index + closer[0].length).trimStart() : held.slice(-12);
      if (!closer) return;
    } else if (OPENERS.some((opener) => opener.startsWith(held))) return;
    state = 'speaking';
    if (held) say(held);
  };
}
