import { checkOf, GREET, manifest } from './javascript.ts';

/** A project whose test also expects `command` to print something that matches `pattern`. */
const expecting = (command, pattern, from = './greet.js') => ({
  'package.json': manifest('shop'),
  'check.js': checkOf(
    from,
    `import { execSync } from 'node:child_process';
assert.match(execSync(${JSON.stringify(command)}).toString(), ${pattern});`,
  ),
});

const GREETER = { source: 'greet.js', check: 'node check.js' };

export const git = {
  'git-describe': {
    about: 'A version from `git describe --dirty`, with the tag packed and a commit after it',
    install: 'git tag -am Release v2.1.0 && git commit -qm Later --allow-empty && git gc -q',
    files: { 'greet.js': GREET, ...expecting('git describe --dirty', /^v2\.1\.0-1-g[\da-f]+(-dirty)?\n/) },
    ...GREETER,
  },

  submodule: {
    about: 'A change inside a submodule, and `git submodule status`',
    install: `git init -q ../words && echo "${GREET.trim()}" > ../words/greet.js
      git -C ../words add . && git -C ../words commit -qm Start && git -C ../words tag -am Release v3.0.0
      git -c protocol.file.allow=always submodule add ../words libs/words && git commit -qm 'Add words'`,
    files: expecting('git submodule status', /^ [\da-f]+ libs\/words \(v3\.0\.0\)/, './libs/words/greet.js'),
    source: 'libs/words/greet.js',
    check: GREETER.check,
  },

  lfs: {
    about: 'Git LFS: the test reads a file, and has the filter fetch an older version of it',
    needs: ['git-lfs'],
    install: `git lfs install && git lfs track '*.bin'
      for version in first second; do echo $version > model.bin && git add . && git commit -qm $version; done`,
    files: {
      'greet.js': GREET,
      ...expecting(
        'cat model.bin && git cat-file --filters HEAD~:model.bin && git status --short model.bin',
        /^second\nfirst\n$/,
      ),
    },
    ...GREETER,
  },

  'linked-worktree': {
    about: 'A linked worktree on a branch, with a test that asks git for both',
    install: 'git worktree add -qb feature ../feature && git -C ../feature commit -qm Later --allow-empty',
    folder: '../feature',
    files: {
      'greet.js': GREET,
      ...expecting('git branch --show-current && git log --format=%s main..', /^feature\nLater\n$/),
    },
    ...GREETER,
  },

  subfolder: {
    about: 'A subfolder as the working directory, under `~/My Projects`, with a tool and an ignored file above it',
    at: '~/My Projects/shop',
    install: 'npm install && npm run generate',
    folder: 'services/api',
    files: {
      '.gitignore': 'node_modules\ngenerated\npackage-lock.json\n',
      'package.json': manifest('shop', {
        workspaces: ['services/*', 'tools/*'],
        scripts: { generate: "mkdir -p generated && echo 'export const routes = [];' > generated/routes.js" },
      }),
      'tools/runner/package.json': manifest('@shop/runner', { bin: { 'run-check': 'cli.js' } }),
      'tools/runner/cli.js': "#!/usr/bin/env node\nawait import(process.cwd() + '/check.js');\n",
      'services/api/package.json': manifest('@shop/api', { scripts: { test: 'run-check' } }),
      'services/api/greet.js': GREET,
      'services/api/check.js': checkOf('./greet.js', "import '../../generated/routes.js';"),
    },
    source: 'greet.js',
    check: 'npm test',
  },
};
