import { figure } from './report.ts';

const [WIDTH, ROW, BARS_FROM, LONGEST] = [720, 24, 250, 380];

/** An SVG of groups of { title, bars: [{ name, ms, isOurs }] }. It has its own background, for dark pages. */
export function barChart(heading, groups) {
  const text = (x, y, words, more = '') => `<text x="${x}" y="${y}" ${more}>${words}</text>`;
  const parts = [text(16, 28, heading, 'font-size="15"')];
  let y = 50;
  for (const { title, bars } of groups) {
    parts.push(text(16, y + 14, title, 'font-weight="bold"'));
    for (const { name, ms, isOurs } of bars) {
      const length = Math.round((LONGEST * ms) / Math.max(...bars.map((bar) => bar.ms)));
      parts.push(
        text(BARS_FROM - 8, y + 14, name, 'text-anchor="end"'),
        `<rect x="${BARS_FROM}" y="${y}" width="${length}" height="18" fill="${isOurs ? '#0969da' : '#afb8c1'}"/>`,
        text(BARS_FROM + length + 6, y + 14, `${figure(ms)} ms`),
      );
      y += ROW;
    }
    y += ROW / 2;
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${y}" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<title>${heading}</title>`,
    `<rect width="${WIDTH}" height="${y}" fill="#ffffff"/>`,
    ...parts,
    '</svg>\n',
  ].join('\n');
}
