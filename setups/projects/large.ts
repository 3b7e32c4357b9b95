import { javascript } from './javascript.ts';

const MODULES = 300;
const [PACKAGES, FILES, BYTES] = [1000, 25, 20_000];

const moduleOf = (index) => {
  const shapes = Array.from(
    { length: 20 },
    (_, n) => `export const pick${n} = <T extends { id: number }>(rows: T[]) => rows.filter(({ id }) => id > ${n});\n`,
  );
  return [`src/module${index}.ts`, shapes.join('')];
};

const base = javascript['tsc-incremental'];

/** A TypeScript project with 500 MB of generated packages beside the real compiler. */
export const LARGE_PROJECT = {
  ...base,
  name: 'large',
  files: {
    ...base.files,
    ...Object.fromEntries(Array.from({ length: MODULES }, (_, index) => moduleOf(index))),
    'pad.js': `import { mkdirSync, writeFileSync } from 'node:fs';
for (let p = 0; p < ${PACKAGES}; p++) {
  mkdirSync('node_modules/package' + p);
  for (let f = 0; f < ${FILES}; f++) writeFileSync(\`node_modules/package\${p}/\${f}.js\`, \`// \${p} \${f}\`.padEnd(${BYTES}));
}
`,
  },
  install: `${base.install} && node pad.js && sync`,
  check: 'node_modules/.bin/tsc --build --incremental',
};
