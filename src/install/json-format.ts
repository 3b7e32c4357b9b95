import {
  findNodeAtLocation,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
  stripComments,
} from 'jsonc-parser';
import { type Edit, type Edited, type Format, isSame, lineEndOf, splice } from './format.ts';

// jsonc-parser's own `modify` reformats the neighbouring lines and drops comments when it removes, so it only parses.

const endOf = (node: Node): number => node.offset + node.length;
const textOf = (text: string, node: Node): string => text.slice(node.offset, endOf(node));
const isBlank = (text: string, container: Node): boolean => textOf(text, container).slice(1, -1).trim() === '';
const afterLastWord = (text: string, offset: number): number => text.slice(0, offset).trimEnd().length;

function treeOf(text: string): Node | undefined {
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (!errors[0]) return tree;
  const line = text.slice(0, errors[0].offset).split('\n').length;
  throw new Error(`line ${line}: ${printParseErrorCode(errors[0].error)}`);
}

function nodeAt(text: string, path: string[]): Node | undefined {
  const tree = treeOf(text);
  return tree && findNodeAtLocation(tree, path);
}

const indentAt = (text: string, offset: number): string =>
  /^[ \t]*/.exec(text.slice(text.lastIndexOf('\n', offset) + 1, offset))?.[0] ?? '';

const indentUnit = (text: string): string => /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';

const render = (text: string, value: unknown, indent: string): string =>
  JSON.stringify(value, null, indentUnit(text)).replaceAll('\n', lineEndOf(text) + indent);

/** The comma between two members, or between the last one and the closing bracket. */
function commaBetween(text: string, start: number, end: number): number | undefined {
  const gap = text.slice(start, end).replace(/\/\/.*|\/\*[\s\S]*?\*\//g, (comment) => ' '.repeat(comment.length));
  return gap.includes(',') ? start + gap.indexOf(',') : undefined;
}

function append(text: string, container: Node, value: unknown, key?: string): string {
  const closer = endOf(container) - 1;
  const last = container.children?.at(-1);
  const outer = indentAt(text, container.offset);
  const indent = last ? indentAt(text, last.offset) : outer + indentUnit(text);
  const label = key === undefined ? '' : `${JSON.stringify(key)}: `;
  const ownLine = lineEndOf(text) + indent + label + render(text, value, indent);
  if (isBlank(text, container)) return splice(text, container.offset + 1, closer, ownLine + lineEndOf(text) + outer);

  const member = textOf(text, container).includes('\n') ? ownLine : ` ${label}${JSON.stringify(value)}`;
  const at = afterLastWord(text, closer);
  if (!last) return splice(text, at, at, member);
  if (commaBetween(text, endOf(last), closer) !== undefined) return splice(text, at, at, `${member},`);
  return splice(splice(text, at, at, member), endOf(last), endOf(last), ',');
}

function remove(text: string, member: Node): string {
  const container = member.parent as Node;
  const siblings = container.children ?? [];
  const index = siblings.indexOf(member);
  const [previous, next] = [siblings[index - 1], siblings[index + 1]];
  const after = commaBetween(text, endOf(member), next?.offset ?? endOf(container));
  const before = previous && commaBetween(text, endOf(previous), member.offset);

  const rest = after === undefined ? text : splice(text, after, after + 1);
  const lead = text.slice(previous ? endOf(previous) : container.offset + 1, afterLastWord(text, member.offset));
  // What follows on this line must not be drawn up into a // comment.
  const keepsLineEnd = !stripComments(`${lead}x`).endsWith('x') && !/^[ \t]*[\r\n]/.test(rest.slice(endOf(member)));
  const without = splice(rest, keepsLineEnd ? member.offset : afterLastWord(text, member.offset), endOf(member));
  return after === undefined && before !== undefined ? splice(without, before, before + 1) : without;
}

/** Makes sure of an object or list at `path`, and of all above it. */
function open(text: string, path: string[], type: 'object' | 'array'): Edited & { node: Node } {
  const node = nodeAt(text, path);
  if (node) {
    if (node.type !== type) throw new Error(`${path.join('.') || 'the top level'} should be an ${type}`);
    return { text, node, edits: isBlank(text, node) ? [{ kind: 'container', path, was: textOf(text, node) }] : [] };
  }
  const parent = path.length > 0 ? open(text, path.slice(0, -1), 'object') : undefined;
  const made = parent
    ? append(parent.text, parent.node, type === 'array' ? [] : {}, path.at(-1))
    : `${text}${text && lineEndOf(text)}{}${lineEndOf(text)}`;
  return {
    text: made,
    node: nodeAt(made, path) as Node,
    edits: [...(parent?.edits ?? []), { kind: 'container', path }],
  };
}

export function addItem(text: string, path: string[], item: unknown): Edited {
  const list = open(text, path, 'array');
  return { text: append(list.text, list.node, item), edits: [...list.edits, { kind: 'item', path, item }] };
}

function set(text: string, path: string[], value: unknown): Edited {
  const old = nodeAt(text, path);
  if (old) {
    const written = render(text, value, indentAt(text, old.offset));
    return {
      text: splice(text, old.offset, endOf(old), written),
      edits: [{ kind: 'entry', path, was: textOf(text, old) }],
    };
  }
  const parent = open(text, path.slice(0, -1), 'object');
  return {
    text: append(parent.text, parent.node, value, path.at(-1)),
    edits: [...parent.edits, { kind: 'entry', path }],
  };
}

function revert(text: string, edit: Edit): string {
  const node = nodeAt(text, edit.path);
  if (!node) return text;
  if (edit.kind === 'item') {
    const ours = node.children?.findLast((child) => isSame(getNodeValue(child), edit.item));
    return ours ? remove(text, ours) : text;
  }
  if (edit.kind === 'container' && !(node.children && isBlank(text, node))) return text;
  if (edit.was !== undefined) return splice(text, node.offset, endOf(node), edit.was);
  if (node.parent) return remove(text, node.parent);
  return text.slice(0, node.offset).replace(/\r?\n$/, '') + text.slice(endOf(node)).replace(/^\r?\n/, '');
}

/** JSON with comments and trailing commas. */
export const jsonFormat: Format = {
  parse(text: string): unknown {
    const tree = treeOf(text);
    return tree && getNodeValue(tree);
  },
  set,
  revert,
};
