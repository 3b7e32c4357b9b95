// Makes docs/watch.svg: `crewmesh watch` in tmux, while the real CLIs work on a scripted model.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import stringWidth from 'string-width';
import { hang } from '../test/rig/model.ts';
import { byPrompt, calls, runs, steps, writes } from '../test/rig/moves.ts';
import { openTerminal } from '../test/rig/terminal.ts';
import { createWorld, REPO } from '../test/rig/world.ts';

const SIZE = { columns: 132, rows: 14 };
const [CELL, LINE, MARGIN] = [8.4, 20, 16];
const COLOURS = { 31: '#ff7b72', 32: '#56d364', 33: '#e3b341', 36: '#56d4dd' };

const markup = (text) => text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);

/** Each word is placed on its own cells, so that the columns line up in any font. */
function toSvg(screen) {
  const words = [];
  let style = {};
  screen.split('\n').forEach((line, row) => {
    let column = 0;
    for (const [piece, codes] of line.matchAll(/\p{Cc}\[([\d;]*)m| +|[^\p{Cc} ]+/gu)) {
      for (const code of codes?.split(';').map(Number) ?? []) {
        if (code === 0) style = {};
        else if (code === 1) style['font-weight'] = 'bold';
        else if (code === 2) style.opacity = 0.6;
        else if (code >= 30 && code <= 39) style.fill = COLOURS[code];
      }
      const width = stringWidth(piece);
      const place = {
        x: (MARGIN + column * CELL).toFixed(1),
        y: MARGIN + row * LINE + 14,
        textLength: (width * CELL).toFixed(1),
      };
      const attributes = Object.entries({ ...place, ...style }).flatMap(([name, value]) =>
        value ? `${name}="${value}"` : [],
      );
      if (!codes && piece.trim()) words.push(`<text ${attributes.join(' ')}>${markup(piece)}</text>`);
      column += width;
    }
  });
  const [width, height] = [Math.ceil(SIZE.columns * CELL) + 2 * MARGIN, SIZE.rows * LINE + 2 * MARGIN];
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">
<title>crewmesh watch, with the real CLIs on a scripted model</title>
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
<g font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14" fill="#e6edf3">
${words.join('\n')}
</g>
</svg>
`;
}

const tasks = [
  { id: 'parser', agent: 'codex', prompt: 'Write parse()', owns: ['parse.js'], verify: 'node parse.js' },
  { id: 'printer', agent: 'claude', prompt: 'Write print()', owns: ['print.js'], crew_tools: true },
  { id: 'docs', agent: 'local', prompt: '사용법을 문서로 정리', owns: ['README.md'], crew_tools: true },
  { id: 'review', agent: 'gemini', prompt: 'Review it all', after: ['parser', 'printer'] },
];
const script = byPrompt({
  'Compare the CSV dialects': 'RFC 4180 is the common ground.',
  'Write parse()': steps(writes('parse.js', "exports.parse = (line) => line.split(',');\n"), 'Built parse().'),
  'Write print()': steps(calls('ask_codex', { prompt: 'Find the quoting rules' }), hang),
  'Find the quoting rules': steps(runs('grep -rn quote .'), hang),
  사용법을: steps(calls('message_job', { job_id: 'lead', message: '예제도 넣을까요?' }), hang),
});

const world = await createWorld({ script });
try {
  const lead = await world.connect({ name: 'cursor' });
  await lead.call('ask_claude', { prompt: 'Compare the CSV dialects' });
  await lead.call('ask_batch', { tasks, background: true });
  const terminal = openTerminal(world, SIZE);
  terminal.enter('crewmesh watch');
  await terminal.shows(/done.*parser/, 'grep', '예제도', '1 of 4');
  terminal.press('Down', 'Down', 'Down', 'Down');
  await terminal.shows('asks:');
  writeFileSync(join(REPO, 'docs/watch.svg'), toSvg(terminal.screen({ colours: true })));
  console.log(terminal.screen());
} finally {
  await world.close();
}
