// Secrets in the places where people really leave them, beyond a file called .env.
import { symlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { openSandbox } from '../../src/sandbox/sandbox.ts';
import { readDiff } from '../../src/workspace/git-diff.ts';
import { rightsWith, startMachine } from './machine.ts';

const KEY = `-----BEGIN OPENSSH PRIVATE KEY-----\nhush${'a1B2'.repeat(15)}\n`;
const TOKEN = `ghp_hush${'a1B2'.repeat(8)}`;

test('git prints no secret that is staged or stashed, even after it has packed the stash', async () => {
  const machine = startMachine({ files: { 'ci.env': 'A=1\n', 'a.txt': 'a\n', 'old.pem': 'seen-fixture\n' } });
  const look = `git diff; git diff --cached; git diff HEAD; git show :prod.env; git stash show -pu; git log --all -p
    git stash show -p 'stash@{1}'; git grep --cached hush; git status --short`;
  machine.user(`echo A=hush-1 > ci.env; git stash -q; echo hush-2 > .envrc; git stash -qu; git gc -q
    echo hush-3 > prod.env; echo hush-4 > gone.env; echo seen-edit > a.txt; git mv old.pem new.pem; git add .; rm gone.env`);

  const { output } = await machine.sh(look, { write: false });

  expect(output).not.toContain('hush');
  for (const shown of ['+seen-edit', '+seen-fixture', 'M  a.txt']) expect(output).toContain(shown);
});

test.each([false, true])(
  'git prints no key stashed under an ordinary name, and no secret staged through gc (split index: %s)',
  async (split) => {
    const machine = startMachine({ files: { 'app.yml': 'token:\n', 'ci.env': 'A=1\n', 'a.txt': 'a\n' } });
    machine.user(`git config core.splitIndex ${split}; echo 'token: ${TOKEN}' > app.yml; git stash -q
    echo hush-1 > prod.env; echo hush-2 > ci.env; echo seen-edit > a.txt; git add .; git gc -q`);
    const look = 'git diff; git diff --cached; git show :prod.env :ci.env; git grep --cached hush; git log --all -p';

    const { output } = await machine.sh(`${look}; git stash show -p`, { write: false });

    expect(output).not.toContain('hush');
    expect(output).toContain('+seen-edit');
  },
);

test('source shows without a key that is not committed, and only verify sees it whole', async () => {
  const committed = `const maps = 'AIza${'c3D4'.repeat(9)}';\n`;
  const many = Object.fromEntries(Array.from({ length: 200 }, (_, n) => [`src/lib/${n}.js`, '']));
  const deep = ['src/lib/deep/edited.js', 'src/lib/deep/assumed.js'];
  const machine = startMachine({
    files: { 'src/app.js': '', 'maps.js': committed, ...many, [deep[0]]: '', [deep[1]]: '' },
  });
  machine.user(`git update-index --assume-unchanged ${deep[1]}`);
  for (const path of deep) machine.write(path, `login('${TOKEN}');\n`);
  machine.writeAll({ 'try.py': `key = '''${KEY}''' # seen-new\n`, 'maps.js': `${committed}// an edit\n` });
  // Past the clock's tick, so that the survey is remembered. The edit below changes no folder.
  await sleep(40);
  await machine.sh('true');
  machine.write('src/app.js', `login('${TOKEN}'); // seen-edit\n`);

  const { output } = await machine.sh('cat try.py src/app.js src/lib/deep/* maps.js; git diff', { write: false });
  const { text } = await readDiff(machine.project, 'HEAD');

  for (const seen of [output, text]) {
    expect(seen).not.toContain('hush');
    for (const shown of ['seen-new', 'seen-edit', '+// an edit']) expect(seen).toContain(shown);
  }
  expect(output).toContain(`${committed}// an edit`);
  expect((await machine.sh('cat src/app.js', { seesTrueFiles: true })).output).toContain(TOKEN);
});

test('a writer in the project keeps what it makes, and loses sight of a secret that is saved meanwhile', async () => {
  const machine = startMachine({ files: { '.gitignore': '.env*\ntmp\nsecrets\n' } });
  const first = await openSandbox({ folder: machine.project, rights: rightsWith() });
  const [own, users] = [
    ['tmp/run.log', '.env.test'],
    ['.env', 'secrets/db', 'id_rsa'],
  ];

  first.write('.env.test');
  for (const path of own) machine.write(path, 'A=1\n');
  expect(await first.current()).toBe(first);
  for (const path of users) machine.write(path, 'A=2\n');
  const next = await first.current();

  expect([...own, ...users].filter((path) => next.read(path).refusal)).toEqual(users);
  expect(await next.current()).toBe(next);
});

test('an uncommitted key is hidden in a file of any name, but source, samples and certificates show', async () => {
  const fixture = `"ghp_${'c3D4'.repeat(9)}"\n`;
  const machine = startMachine({ files: { '.gitignore': 'deploy\n', 'app.yml': 'token:\n', 'fixture.json': fixture } });
  machine.writeAll({
    'app.yml': `token: ${TOKEN}\n`,
    'fixture.json': `${fixture}seen-edit\n`,
    'shop-4f3a2b.json': JSON.stringify({ private_key: KEY }),
    github_deploy: KEY,
    '.mcp.json': JSON.stringify({ mcpServers: { a: { env: { MAPS_API_KEY: 'hush7Kq92LmZp41Rt0aa' } } } }),
    '.yarnrc.yml': `npmAuthToken: ${TOKEN}\n`,
    'secrets/db_password': 'hush\n',
    '.aws/credentials': 'hush\n',
    'redact.test.js': `// seen-source ghp_${'a1B2'.repeat(9)}\n`,
    'secrets/index.ts': '// seen-module\n',
    'compose.yml':
      'seen-compose: postgres://app:app@db/app\nPOSTGRES_PASSWORD: postgres\nkey: src/components/Button2\n',
    '.env.example': `OPENAI_API_KEY=sk-${'x'.repeat(30)} # seen-sample\n`,
    'ca.crt': '-----BEGIN CERTIFICATE-----\nseen-certificate\n',
  });
  machine.write('deploy', `#!/bin/sh\nTOKEN=${TOKEN}\n`, 0o755);

  const { output } = await machine.sh('grep -rh -e hush -e seen- .', { write: false });
  const { text } = await readDiff(machine.project, 'HEAD');

  for (const seen of [output, text]) {
    expect(seen).not.toContain('hush');
    for (const shown of ['edit', 'source', 'module', 'compose', 'sample', 'certificate'])
      expect(seen).toContain(`seen-${shown}`);
  }
});

test('a folder that shows for its programs keeps its secrets, and so do variables and settings', async () => {
  const env = {
    SSHPASS: 'hush',
    BUNDLE_GEMS__CONTRIBSYS__COM: 'me:hush',
    ES_CREDS: 'me:hush',
    BUNDLE_BUILD__PG: 'seen',
  };
  const machine = startMachine({ env });
  machine.write('~/code/other/tool', '#!/bin/sh\ncat ~/code/other/ca.pem\n', 0o755);
  machine.writeAll({
    '~/code/other/ca.pem': 'seen-certificate\n',
    '~/code/other/.env': 'hush\n',
    '~/code/other/config/master.key': 'hush\n',
    '~/code/other/.git/config': '[remote "a"]\nurl = https://me:hush@example.invalid/a\n',
    '~/.local/bin/kept': '',
    '~/.virtualenvs/shop/bin/postactivate': 'export STRIPE_KEY=hush\n',
    '~/.nvm/versions/node/v20/etc/npmrc': '//r/:_authToken=hush\n',
    '~/.local/share/fish/fish_history': 'hush\n',
    '~/.local/share/gem/credentials': ':rubygems_api_key: hush\n',
    '~/.config/mise/config.toml': '[tools]\nnode = "seen-20"\n[env]\nOPENAI_API_KEY = "hush"\n',
    '~/.gradle/gradle.properties': 'nexus_pw=hush\nmapbox=hush7Kq92LmZp41Rt0aa5Fx\n',
    '~/.m2/settings.xml': '<settings><sonar.login>hush</sonar.login></settings>',
    '~/.gitconfig': '[credential "https://example.invalid"]\nuseHttpPath = true\n',
  });
  symlinkSync(machine.path('~/code/other/tool'), machine.path('~/.local/bin/tool'));
  process.env.CMAKE_PREFIX_PATH = machine.path('~/.local');
  process.env.PATH += `:${machine.path('~/.local/bin')}`;

  const { output } = await machine.sh('tool; grep -r -e hush -e seen-20 ~; env; git config -l', { write: false });

  expect(output.match(/.*hush.*/g)).toBeNull();
  for (const shown of ['seen-certificate', 'seen-20', 'PG=seen', 'example.invalid.usehttppath'])
    expect(output).toContain(shown);
});

test('a part of another repo in `directories` shows without what that repo ignores, unless it is itself ignored', async () => {
  const machine = startMachine();
  machine.writeAll({
    '../api/.gitignore': 'local_settings.py\ndata\n',
    '../api/src/local_settings.py': 'hush\n',
    '../api/src/app.py': 'seen-source\n',
    '../api/data/2024/a.csv': 'seen-data\n',
  });
  machine.user('git init -q ../api');
  const directories = ['../api/src', '../api/data/2024'].map(machine.path);

  const { output } = await machine.sh('grep -rh -e hush -e seen- ../api | sort', { write: false, directories });

  expect(output).toBe('seen-data\nseen-source\n');
});
