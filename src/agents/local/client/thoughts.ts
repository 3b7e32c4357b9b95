// Many servers want a reply's reasoning, or its signature, back in later requests. Each has its own field for it, and
// some refuse the others', so whatever came is returned under the name that it came with.

export type Fields = Record<string, unknown>;

const THOUGHT_FIELD = /^(reasoning|thinking|thought)|^(extra_content|encrypted_content|provider_specific_fields)$/;
/** The fields of a block that are streamed a piece at a time. */
const STREAMED = ['text', 'summary', 'thinking'];

/** A signature covers its whole block, so the block's pieces must be joined again. */
function addBlock(blocks: Fields[], piece: Fields): void {
  const last = blocks.at(-1);
  const isOpen = last && !last.signature && STREAMED.some((name) => typeof last[name] === 'string');
  if (!isOpen || last.type !== piece.type || last.index !== piece.index) return void blocks.push({ ...piece });
  for (const [name, value] of Object.entries(piece)) {
    last[name] = STREAMED.includes(name) ? `${last[name] ?? ''}${value ?? ''}` : value || last[name];
  }
}

/** Adds the thoughts in one piece of a streamed message or call to `holder`. `count` sees each value that is taken. */
export function collectThoughts(holder: { extra?: Fields }, piece: Fields, count: (text: string) => void): void {
  for (const [name, value] of Object.entries(piece)) {
    if (value == null || !THOUGHT_FIELD.test(name)) continue;
    holder.extra ??= {};
    const before = holder.extra[name];
    if (typeof value === 'string') {
      count(value);
      holder.extra[name] = `${before ?? ''}${value}`;
    } else if (Array.isArray(value)) {
      const blocks = Array.isArray(before) ? before : [];
      for (const block of value.filter(Boolean)) {
        count(
          Object.entries(block)
            .flatMap(([key, part]) => (key === 'type' || key === 'format' ? [] : part))
            .join(''),
        );
        addBlock(blocks, block);
      }
      holder.extra[name] = blocks;
    } else holder.extra[name] = value;
  }
}
