// Bundles the source into dist/, so that an install downloads nothing else. `--watch` rebuilds on each change.
import { resolve } from 'node:path';
import { context } from 'esbuild';
import { licences } from './licences.mjs';

const withoutValidator = {
  name: 'without-validator',
  setup(build) {
    build.onResolve({ filter: /validation\/ajv-provider\.js$/ }, () => ({ path: resolve('src/mcp/no-validator.ts') }));
  },
};

const bundle = await context({
  entryPoints: { crewmesh: 'src/launcher.ts', main: 'src/main.ts', pi: 'src/mcp/pi-extension.ts' },
  outdir: 'dist',
  outExtension: { '.js': '.cjs' },
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'cjs',
  mainFields: ['module', 'main'],
  minifyWhitespace: true,
  minifySyntax: true,
  // A script compiled from a code cache cannot use import().
  supported: { 'dynamic-import': false },
  plugins: [licences, withoutValidator],
  logLevel: 'warning',
});

if (process.argv.includes('--watch')) await bundle.watch();
else await bundle.rebuild().finally(() => bundle.dispose());
