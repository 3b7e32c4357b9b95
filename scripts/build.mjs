// Bundles the source into dist/, so that an install downloads nothing else. `--watch` rebuilds on each change.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { context } from 'esbuild';
import { licences } from './licences.mjs';

const withoutValidator = {
  name: 'without-validator',
  setup(build) {
    build.onResolve({ filter: /^@modelcontextprotocol\/\w+\/_shims$/ }, () => ({
      path: resolve('src/mcp/no-validator.ts'),
    }));
  },
};

/** The MCP SDK builds some 170 schemas as it loads. Marked as pure, those that nothing uses are left out. */
const withoutUnusedSchemas = {
  name: 'without-unused-schemas',
  setup(build) {
    build.onLoad({ filter: /@modelcontextprotocol.core.dist.schemas-[\w-]+\.mjs$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace(
        /^(const \w+Schema =) (.*?);\n(?![\t}])/gms,
        '$1 /* @__PURE__ */ (() => $2)();\n',
      ),
    }));
  },
};

/**
 * One wide character makes V8 decode and hold a whole bundle at two bytes a character. esbuild escapes those in
 * strings; this escapes those in regular expressions.
 */
const asciiOnly = {
  name: 'ascii-only',
  setup(build) {
    build.initialOptions.write = false;
    // In a tagged template, an escape would change the raw text.
    build.initialOptions.supported['template-literal'] = false;
    build.onStart(() => void mkdirSync('dist', { recursive: true }));
    build.onEnd(({ outputFiles = [] }) => {
      const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
      for (const { path, text } of outputFiles) {
        writeFileSync(path, text.replace(/[\u0080-\uffff]/g, escaped), { mode: text.startsWith('#!') ? 0o755 : 0o644 });
      }
    });
  },
};

const bundle = await context({
  entryPoints: {
    crewmesh: 'src/launcher.ts',
    serve: 'src/serve.ts',
    main: 'src/main.ts',
    render: 'src/cli/render/libraries.ts',
    pi: 'src/mcp/pi-extension.ts',
  },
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
  plugins: [asciiOnly, licences, withoutValidator, withoutUnusedSchemas],
  logLevel: 'warning',
});

if (process.argv.includes('--watch')) await bundle.watch();
else await bundle.rebuild().finally(() => bundle.dispose());
