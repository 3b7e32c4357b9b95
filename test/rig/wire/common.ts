/** The text of a message whose content is a string or a list of parts. */
export const textOf = (content) =>
  typeof content === 'string' ? content : (content ?? []).flatMap((part) => part.text ?? []).join('\n');

export const INPUT_TOKENS = 100;
export const OUTPUT_TOKENS = 20;
