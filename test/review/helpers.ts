export const report = (...findings) => `I have looked.\n\n\`\`\`json\n${JSON.stringify({ findings }, null, 1)}\n\`\`\``;

export const isReviewer = ({ texts }) => texts.some((text) => text.includes('Your claims are run, not believed'));

/** [verdict, place, who] for each finding that a reply lists. */
export const listed = ({ text }) =>
  [...text.matchAll(/^(reproduced|unproved) (\S+) \w+ \((.*?)\):/gm)].map((match) => match.slice(1));

export const sumOf = (expression) =>
  `exports.double = (x) => x * 2;\n\nexports.sum = (xs) =>\n  ${expression}.reduce((a, b) => a + b, 0);\n`;

export const [SOUND, BUGGY] = [sumOf('xs'), sumOf('xs.slice(1)')];

export const holds = (condition) => `node -e 'const m = require("./math.js"); require("assert")(${condition})'`;

export const DROPS_FIRST = {
  file: 'math.js',
  line: 1,
  quote: 'xs.slice(1).reduce',
  severity: 'high',
  problem: 'sum drops the first item',
  proof: holds('m.sum([1, 2]) === 3'),
  fix: 'xs.reduce',
};

export const OUTAGE = { status: 401, message: 'Invalid API key' };
