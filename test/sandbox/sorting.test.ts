// What is taken for a secret, and what for something that a build needs.
import { symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { linuxCommands } from '../../src/cli/doctor/sandbox.ts';
import { withoutCredentials } from '../../src/sandbox/credentials.ts';
import { withheldVariables } from '../../src/sandbox/environment.ts';
import { surveyProject } from '../../src/sandbox/project.ts';
import { openSandbox } from '../../src/sandbox/sandbox.ts';
import { seatbelt } from '../../src/sandbox/seatbelt.ts';
import { standInVariables } from '../../src/sandbox/stand-ins.ts';
import { runProcess } from '../../src/system/processes.ts';
import { listen, rightsWith, startMachine } from './machine.ts';

const words = (text) => text.trim().split(/\s+/);

test.each([true, false])(
  'ignored paths are sorted into those that a build needs and the rest (repo: %s)',
  async (isRepo) => {
    const needed = words(`node_modules/a/i.js .yarn/cache/a.zip .pnp.cjs py311/pyvenv.cfg target/debug/a build/a.o out/a
    packages/gone/dist/a.js .gradle/a tsconfig.tsbuildinfo src/a.egg-info/PKG-INFO src/_version.py src/api.pb.go config.h
    src/client/api.ts next-env.d.ts cmake-build-debug/a native/CMakeCache.txt Cargo.lock CLAUDE.local.md seed/a/b.csv`);
    const personal =
      words(`.env .env.local dev.sqlite data/a.csv notes/a.md tmp/a.js logs/a.log wp-config.php .idea/a.xml
    config.local.js secrets.py terraform.tfstate .aws/config dump.sql uploads/a.png build/.env target/app.sqlite seed/a/c.txt`);
    const machine = startMachine({ files: { '.gitignore': '*\n', 'src/a.c': '' } });
    if (!isRepo) machine.user('rm -rf .git; echo "!/src/" >> .gitignore');
    for (const path of [...needed, ...personal]) machine.write(path, path);
    const rights = rightsWith({ ignored: ['seed/**/*.csv'] });

    const sandbox = await openSandbox({ folder: machine.project, rights });
    const { shown } = await surveyProject(machine.project, rights);

    const isListed = (path) => shown.some((entry) => `${path}/`.startsWith(`${entry}/`));
    expect([...needed, ...personal].filter((path) => sandbox.read(path).refusal)).toEqual(personal);
    expect(needed.filter((path) => !isListed(path))).toEqual([]);
  },
);

test("deny rules hide nothing from commands that builds need, such as a site's many images", async () => {
  const machine = startMachine({ files: { '.gitignore': 'dist\nours\n' } });
  const needed = words('vendor/a/a.go dist/index.html yarn.lock app.min.js src/build/a.js .env.example');
  const hidden = words('ours/a.js pay.csv scan.png target/pay.csv');
  for (const path of [...needed, ...hidden]) machine.write(path, '');
  const patterns = words('vendor dist/ build .env.* ours *.lock *.min.js *.csv *.png');
  const rights = rightsWith({ denied: { lists: [{ folder: machine.project, patterns }] } });
  const open = () => openSandbox({ folder: machine.project, rights });
  const covered = ({ withheld }) => withheld.map(({ path }) => path).sort();

  const sandbox = await open();
  for (let n = 0; n < 100; n++) machine.writeAll({ [`${n}.png`]: '', [`data/${n % 3}/${n}.csv`]: '' });

  expect(covered(sandbox)).toEqual(['ours', 'pay.csv', 'scan.png', 'target/pay.csv'].map(machine.path));
  expect([...needed, ...hidden].filter((path) => !sandbox.read(path).refusal)).toEqual([]);
  expect(covered(await open())).toEqual(['data', 'ours', 'pay.csv', 'target'].map(machine.path));
});

test('a variable passes if toolchains use it or its value is plain', () => {
  const harmless = {
    ...{ GIT_AUTHOR_NAME: 'Zoë K', TOKENIZERS_PARALLELISM: 'false', KEYBOARD_LAYOUT: 'us', PYTHONPATH: '/a:/b' },
    ...{ CFLAGS: '-O2 -DX=1', NODE_OPTIONS: '--max-old-space-size=4096', REDIS_URL: 'redis://db:6379', CI: 'true' },
  };
  const secret = {
    ...{ OPENAI_API_KEY: 'a', GH_TOKEN: 'a', PGPASSWORD: 'a', npm_config__authToken: 'a', MYSQL_PWD: 'a', DB_PW: 'a' },
    ...{
      CACHE: 'redis://:pw@db',
      JDBC: 'jdbc:postgresql://db/a?password=b',
      MAPS: 'x7Kq92LmZp41Rt',
      HOOK: 'https://a.b/T0/x7Kq92LmZp41Rt',
    },
    ...{
      MAVEN_OPTS: '-Drepo.password=a',
      PIP_INDEX_URL: 'https://a@b/simple',
      HEROKU: '01234567-89ab-cdef-0123-456789abcdef',
    },
  };
  startMachine({ env: { ...harmless, ...secret } });

  const withheld = withheldVariables(rightsWith().allow);

  expect(Object.keys({ ...harmless, ...secret }).filter((name) => withheld.includes(name))).toEqual(
    Object.keys(secret),
  );
});

test.each([
  ['\uFEFF@a:registry=https://r/\r\n//r/:_authToken=hush\r\n_auth = hush\r\n', '\uFEFF@a:registry=https://r/\r\n'],
  [
    'npmRegistryServer: "https://r"\nnpmAuthToken: hush\nnpmAlwaysAuth: true\n',
    'npmRegistryServer: "https://r"\nnpmAlwaysAuth: true\n',
  ],
  ['registry=a\r_auth=hush\r', 'registry=a\n'],
  [Buffer.from('_auth=hush\n', 'utf16le').toString(), ''],
  ['[global]\nindex-url = https://me:hush@r/simple\n', '[global]\nindex-url = https://r/simple\n'],
  ['org.gradle.jvmargs=-Xmx2g\nossrhPassword=hush\nsigningKey=a\\\n  hush\n', 'org.gradle.jvmargs=-Xmx2g\n'],
  [
    '<settings><servers><server><password>hush</password></server></servers><mirrors/></settings>',
    '<settings><mirrors/></settings>',
  ],
  [
    '[http]\n\textraheader = AUTHORIZATION: basic hush\n[filter "lfs"]\n\tclean = git-lfs clean -- %f\n',
    '[http]\n[filter "lfs"]\n\tclean = git-lfs clean -- %f\n',
  ],
  ['[remote "a"]\n\turl = git@h:a.git\n\turl = ssh://git@h/a\n[branch "fix-token"]\n\tmerge = refs/heads/fix-token\n'],
])('settings keep all but their logins: %j', (text, clean = text) => {
  expect(withoutCredentials(text)).toBe(clean);
});

test('the macOS profile denies by default, closes the Keychain and the home, and opens the project', async () => {
  const env = { JAVA_TOOL_OPTIONS: '-Dpassword=hush' };
  const machine = startMachine({ files: { '.gitignore': '.env\n' }, env });
  machine.writeAll({ '.env': 'hush', '~/dotfiles/npmrc': 'fund=false\n' });
  symlinkSync(machine.path('~/dotfiles/npmrc'), machine.path('~/.npmrc'));
  await listen(machine.path("it's.sock"));
  const sandbox = await openSandbox({ folder: machine.project, rights: rightsWith() });
  const argv = seatbelt(['sh', '-c', `echo "$JAVA_TOOL_OPTIONS it's run"`], {
    rules: sandbox.rules(),
    cwd: machine.project,
    temporary: '/tmp/job',
    network: true,
  });
  // It prints the profile and runs the command, so that the quoting around it is tried on any system.
  machine.write('~/sandbox-exec', '#!/bin/sh\nprintf "%s\\n" "$2"; shift 2; exec "$@"\n', 0o755);
  const [file, ...args] = argv.map((word) => word.replace('/usr/bin/sandbox-exec', machine.path('~/sandbox-exec')));

  const { stdout, stderr } = await runProcess({ file, args, env: { JAVA_TOOL_OPTIONS: '-Dkept' } });

  const rule = (start, path) => new RegExp(`\\(${start}\\*\\n(  .*\\n)*?  \\(subpath "${path}"\\)`);
  expect(stderr).toBe('');
  expect(`${stdout}`).toMatch(/^\(version 1\)\n\(deny default.*tmpdir=\/tmp\/job -Dkept it's run\n$/s);
  expect(`${stdout}`).not.toMatch(/SecurityServer|\(allow network\*\)|hush|\.vscode/);
  expect(`${stdout}`).toContain('(allow network-outbound (remote ip)');
  for (const denied of [machine.home, machine.path('.env')])
    expect(`${stdout}`).toMatch(rule('deny file-read', denied));
  expect(`${stdout}`).toMatch(rule('allow file-read', machine.path('~/dotfiles/npmrc')));
  expect(`${stdout}`).toContain(
    `(deny network-outbound (remote unix-socket (subpath "${machine.project}/it's.sock")))`,
  );
  expect(`${stdout}`).toMatch(rule('allow file-write', machine.project));
  expect(`${stdout}`).toMatch(rule('deny file-write', machine.path('.git')));
});

test("where nothing can be mounted, git is led past each of the user's config files that holds a login", () => {
  const machine = startMachine();
  machine.writeAll({
    '~/.gitconfig': '[user]\nname = Test\n[include]\npath = .gitconfig.local\n',
    '~/.gitconfig.local': '[user]\nemail = work@example.invalid\n[github]\ntoken = hush\n',
    '~/.config/git/config': '[credential]\nhelper = hush\n[pull]\nrebase = true\n',
  });

  const { GIT_CONFIG_GLOBAL } = standInVariables({ folder: machine.project, rights: rightsWith() }, []);

  const listed = machine.user(`GIT_CONFIG_GLOBAL=${GIT_CONFIG_GLOBAL} git config --list --show-origin`);
  expect(listed).toMatch(/pull.rebase=true.*user.name=Test.*user.email=work@/s);
  expect(listed).not.toMatch(/hush|\.gitconfig|\.config\/git/);
});

test('stock Ubuntu 24.04 is told to install bubblewrap and give it a profile', () => {
  const commands = linuxCommands(
    (program) => program === 'apt-get',
    (setting) => (setting.includes('apparmor') ? '1' : undefined),
  );

  expect(commands.join('\n')).toMatch(/^sudo apt-get install bubblewrap\n.*userns.*\nsudo apparmor_parser -r/);
});
