export const GREET = "export const greet = () => 'hello';\n";
const TYPED_GREET = "export const greet = (): string => 'hello';\n";

export const checkOf = (from, more = '') => `import assert from 'node:assert';
import { greet } from '${from}';
${more}
assert.match(greet(), /^hello/);
`;

export const manifest = (name, more) => ({ name, version: '1.0.0', private: true, type: 'module', ...more });

const NPM = { fetch: 'npm install', install: 'npm ci' };
export const TYPESCRIPT = { typescript: '5.9.3' };

export const tsconfig = (more) => ({
  compilerOptions: {
    module: 'nodenext',
    lib: ['es2020'],
    types: [],
    strict: true,
    skipLibCheck: true,
    rootDir: 'src',
    outDir: 'dist',
    ...more,
  },
  include: ['src'],
});

/** The app reaches the library's source only through what the package manager set up. `debug` has a dependency and a peer. */
const workspaces = (range) => ({
  'packages/lib/package.json': manifest('@shop/lib', { exports: './index.js', dependencies: { debug: '4.4.3' } }),
  'packages/lib/index.js': `export { default as debug } from 'debug';\n${GREET}`,
  'packages/app/package.json': manifest('@shop/app', {
    scripts: { test: 'node check.js' },
    dependencies: { '@shop/lib': range },
  }),
  'packages/app/check.js': checkOf('@shop/lib'),
});

export const javascript = {
  'npm-workspaces': {
    about: 'npm workspaces: an app tests the library beside it',
    ...NPM,
    files: {
      '.gitignore': 'node_modules\n',
      'package.json': manifest('shop', { workspaces: ['packages/*'] }),
      ...workspaces('*'),
    },
    source: 'packages/lib/index.js',
    check: 'npm test --workspaces --if-present',
  },

  'pnpm-workspaces': {
    about: 'The same with pnpm 10, installed in the home',
    fetch: 'npm install --global --prefix ~/.local pnpm@10.34.11 && pnpm install',
    install: 'pnpm install --frozen-lockfile --offline',
    files: {
      '.gitignore': 'node_modules\n',
      'package.json': manifest('shop'),
      'pnpm-workspace.yaml': 'packages:\n  - packages/*\n',
      ...workspaces('workspace:*'),
    },
    source: 'packages/lib/index.js',
    check: 'pnpm --recursive test',
  },

  'yarn-workspaces': {
    about: "The same with Yarn 4 and Plug'n'Play, through Corepack",
    fetch:
      'npm install --global --prefix ~/.local corepack@0.34.0 && YARN_NPM_REGISTRY_SERVER=$(npm config get registry) yarn install',
    install: 'yarn install --immutable',
    files: {
      '.gitignore': '.yarn/*\n!.yarn/patches\n!.yarn/releases\n.pnp.*\n',
      '.yarnrc.yml': 'enableTelemetry: false\n',
      'package.json': manifest('shop', { packageManager: 'yarn@4.19.0', workspaces: ['packages/*'] }),
      ...workspaces('workspace:*'),
    },
    source: 'packages/lib/index.js',
    check: 'yarn workspaces foreach --all run test',
  },

  'sibling-dist': {
    about: "A package that imports its sibling's ignored `dist/`, which the test does not build",
    install: 'npm install && npm run build --workspace @shop/lib',
    files: {
      '.gitignore': 'node_modules\ndist\npackage-lock.json\n',
      'package.json': manifest('shop', { workspaces: ['packages/*'] }),
      'packages/lib/package.json': manifest('@shop/lib', {
        exports: './dist/index.js',
        scripts: { build: 'mkdir -p dist && cp src/*.js dist' },
      }),
      'packages/lib/src/index.js': 'export const tidy = (text) => text.trim();\n',
      'packages/app/package.json': manifest('@shop/app', {
        scripts: { test: 'node check.js' },
        dependencies: { '@shop/lib': '*' },
      }),
      'packages/app/greet.js': "import { tidy } from '@shop/lib';\nexport const greet = () => tidy(' hello ');\n",
      'packages/app/check.js': checkOf('./greet.js'),
    },
    source: 'packages/app/greet.js',
    check: 'npm test --workspace @shop/app',
  },

  'tsc-incremental': {
    about: '`tsc --incremental`, with the test on its output',
    ...NPM,
    files: {
      '.gitignore': 'node_modules\ndist\n*.tsbuildinfo\n',
      'package.json': manifest('shop', {
        scripts: { test: 'tsc --build --incremental && node check.js' },
        devDependencies: TYPESCRIPT,
      }),
      'tsconfig.json': tsconfig(),
      'src/greet.ts': TYPED_GREET,
      'check.js': checkOf('./dist/greet.js'),
    },
    source: 'src/greet.ts',
    check: 'npm test',
  },

  'clean-build': {
    about: 'A build that begins with `rm -rf dist`, where that holds 30 MB',
    files: {
      '.gitignore': 'dist\n',
      'package.json': manifest('shop', { scripts: { test: 'rm -rf dist && node build.js && node check.js' } }),
      'build.js': `import { cpSync, writeFileSync } from 'node:fs';
cpSync('src', 'dist', { recursive: true });
writeFileSync('dist/search-index.bin', Buffer.alloc(30e6, 1));
`,
      'src/greet.js': GREET,
      'check.js': checkOf('./dist/greet.js'),
    },
    source: 'src/greet.js',
    check: 'npm test',
  },

  tsx: {
    about: 'tsx, which needs a socket and a native program',
    ...NPM,
    files: {
      '.gitignore': 'node_modules\n',
      'package.json': manifest('shop', { devDependencies: { tsx: '4.20.6' } }),
      'src/greet.ts': TYPED_GREET,
      'check.ts': checkOf('./src/greet.ts'),
    },
    source: 'src/greet.ts',
    check: 'npx tsx check.ts',
  },

  vitest: {
    about: 'Vitest, which writes into `node_modules`',
    ...NPM,
    files: {
      '.gitignore': 'node_modules\n',
      'package.json': manifest('shop', {
        scripts: { test: 'vitest run' },
        devDependencies: { vitest: '3.2.4', vite: '6.4.1' },
      }),
      'vitest.config.ts': "export default { test: { include: ['test/*.test.ts'], testTimeout: 60_000 } };\n",
      'src/greet.ts': TYPED_GREET,
      'test/greet.test.ts': `import { expect, test } from 'vitest';
import { greet } from '../src/greet';
test('greets', () => expect(greet()).toMatch(/^hello/));
`,
    },
    source: 'src/greet.ts',
    check: 'npm test',
  },

  jest: {
    about: 'Jest, with its cache in the project, choosing tests by `--changedSince main`',
    fetch: NPM.fetch,
    install: "npm ci && git switch -qc feature && echo '// To do.' >> src/greet.js && git commit -qam Note",
    files: {
      '.gitignore': 'node_modules\n',
      'package.json': manifest('shop', {
        type: 'commonjs',
        jest: { cacheDirectory: 'node_modules/.cache/jest' },
        devDependencies: { jest: '29.7.0' },
      }),
      'src/greet.js': "exports.greet = () => 'hello';\n",
      'src/greet.test.js': "test('greets', () => expect(require('./greet').greet()).toMatch(/^hello/));\n",
    },
    source: 'src/greet.js',
    check: 'npx jest --changedSince main',
  },

  playwright: {
    about: "Playwright, which starts a web server and the system's Chromium",
    needs: ['chromium'],
    ...NPM,
    files: {
      '.gitignore': 'node_modules\ntest-results\nplaywright-report\n',
      'package.json': manifest('shop', { devDependencies: { '@playwright/test': '1.66.1' } }),
      'playwright.config.js': `import { execSync } from 'node:child_process';
export default {
  timeout: 120_000,
  reporter: 'list',
  webServer: { command: 'node server.js', port: 4173 },
  use: { launchOptions: { executablePath: execSync('command -v chromium').toString().trim() } },
};
`,
      'server.js': `import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
createServer((_, response) => response.end(readFileSync('index.html'))).listen(4173, '127.0.0.1');
`,
      'index.html': `<!doctype html>\n<button onclick="this.textContent = 'hello'">Greet</button>\n`,
      'page.spec.js': `import { expect, test } from '@playwright/test';
test('greets', async ({ page }) => {
  await page.goto('/');
  await page.click('button');
  expect(await page.textContent('button')).toMatch(/^hello/);
});
`,
    },
    source: 'index.html',
    check: 'npx playwright test',
  },
};
