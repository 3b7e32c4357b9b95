import fc from 'fast-check';
import { expect, test } from 'vitest';
import plugin from '../../.claude-plugin/plugin.json';
import manifest from '../../package.json';
import { addItem, jsonFormat } from '../../src/install/json-format.ts';
import { tomlFormat } from '../../src/install/toml-format.ts';

const ENTRY = { command: 'C:\\a b\\"노드"', args: ['mcp'], env: { A: '$A' } };
const gap = fc.constantFrom('', ' ', '\n', '\n\t', '\r\n  ', ' // a, b }\n', '/* , ] */', '\n  // c\n\n', '/* //\n*/ ');

const container = (open, close, members) =>
  fc.tuple(members, fc.infiniteStream(gap), fc.boolean()).map(([list, gaps, trailing]) => {
    const space = () => gaps.next().value;
    const body = list.map((member) => space() + member + space()).join(',');
    return open + body + (trailing && list.length > 0 ? ',' : '') + space() + close;
  });
const servers = container('{', '}', fc.subarray(['"a": {"url": "http://x"}', '"crewmesh": { "old" : 1 }', '"z": 1']));
const list = container('[', ']', fc.subarray(['"x"', '{"y": []}']));
const members = fc
  .tuple(servers, list)
  .chain(([a, b]) => fc.shuffledSubarray([`"servers":${a}`, `"list": ${b}`, '"n": 1']));
const jsonFiles = fc.oneof(
  gap,
  ...Array(5).fill(fc.tuple(gap, container('{', '}', members), gap).map((parts) => parts.join(''))),
);

test('JSON, however it is laid out, gets the value and is restored byte for byte', () => {
  fc.assert(
    fc.property(jsonFiles, (text) => {
      const before = jsonFormat.parse(text) ?? {};
      const first = jsonFormat.set(text, ['servers', 'crewmesh'], ENTRY);
      const second = addItem(first.text, ['list'], { ours: true });
      expect(jsonFormat.parse(second.text)).toEqual({
        ...before,
        servers: { ...before.servers, crewmesh: ENTRY },
        list: [...(before.list ?? []), { ours: true }],
      });
      expect([...first.edits, ...second.edits].reduceRight(jsonFormat.revert, second.text)).toBe(text);
    }),
    { numRuns: 1000, seed: 1 },
  );
});

test('TOML gets the table and is restored byte for byte', () => {
  const sections = [
    '# a comment',
    '',
    '[notes]\ntext = """\n[mcp_servers.crewmesh]\n"""',
    '[mcp_servers.other] # theirs\ncommand = "x"',
    '[mcp_servers."crewmesh"]\ncommand = "old"\n# why\n[mcp_servers.crewmesh.env]\nA = "1"',
  ];
  const files = fc
    .tuple(fc.shuffledSubarray(sections), fc.constantFrom('', '\n', '\r\n', '\n\n\n'), fc.constantFrom('\n', '\r\n'))
    .map(([parts, end, lineEnd]) => parts.join('\n').replaceAll('\n', lineEnd) + end);
  fc.assert(
    fc.property(files, (text) => {
      const before = tomlFormat.parse(text);
      const { text: after, edits } = tomlFormat.set(text, ['mcp_servers', 'crewmesh'], ENTRY);
      expect(tomlFormat.parse(after)).toEqual({ ...before, mcp_servers: { ...before.mcp_servers, crewmesh: ENTRY } });
      expect(edits.reduceRight(tomlFormat.revert, after)).toBe(text);
    }),
    { numRuns: 300, seed: 1 },
  );
});

test("the plugin has the package's version, by which Claude Code tells that it needs updating", () => {
  expect(plugin.version).toBe(manifest.version);
});
