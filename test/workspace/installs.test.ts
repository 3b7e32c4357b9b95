// With the real npm and pip: work waits if its verify saw packages that the user's own install would not give.
import { expect, test } from 'vitest';
import { needs, startCrew } from '../rig/index.ts';
import { doing } from './project.ts';

const WHEELS = `
import zipfile
needs = {'old': ['socks; extra == "proxy"'], 'wanted_one': ['Inner (>=1)', 'stray; extra == "test"']}
for name in ['old', 'socks', 'wanted_one', 'inner', 'stray']:
    info = f'{name}-1.dist-info'
    files = {f'{name}/{n}.py': '' for n in range(45)}
    files[f'{info}/METADATA'] = f'Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\nProvides-Extra: proxy\\n' + ''.join(
        f'Requires-Dist: {each}\\n' for each in needs.get(name, []))
    files[f'{info}/WHEEL'] = 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n'
    files[f'{info}/RECORD'] = ''.join(f'{path},,\\n' for path in [*files, f'{info}/RECORD'])
    with zipfile.ZipFile(f'{name}-1-py3-none-any.whl', 'w') as wheel:
        for path, text in files.items(): wheel.writestr(path, text)
`;

const PIP = '.venv/bin/pip install -q --no-index --no-compile -f .';
const NPM = 'npm install -s --offline --no-package-lock';

const tarball = (name, more) => `mkdir package; touch $(seq -f package/%g.js 0 44)
  echo '${JSON.stringify({ name, version: '1.0.0', ...more })}' > package/package.json
  tar czf ${name.replace(/.*\//, '')}.tgz package; rm -r package`;

const INSTALLERS = {
  pip: {
    program: 'python3',
    files: { 'wheels.py': WHEELS, 'requirements/base.txt': 'old\n' },
    setUp: () => `python3 wheels.py; python3 -m venv .venv; ${PIP} old`,
    install: `printf 'old[proxy]\\nWanted.One>=1\\n# stray\\nstray-too; os_name=="nt"\\n' > requirements/base.txt
      ${PIP} -r requirements/base.txt`,
    installUnlisted: `${PIP} stray`,
    unlisted: 'stray',
    list: 'echo stray==1 >> requirements/base.txt',
    listMore: 'echo inner >> requirements/base.txt',
    removed: 'old/7.py',
  },
  npm: {
    program: 'npm',
    files: { 'package.json': { name: 'app' } },
    setUp: ({ path }) =>
      [
        ...['old', 'inner', '@any/stray'].map((name) => tarball(name)),
        tarball('wanted', { dependencies: { inner: `file:${path('inner.tgz')}` } }),
        `${NPM} ./old.tgz`,
      ].join('\n'),
    install: `${NPM} ./wanted.tgz`,
    installUnlisted: `${NPM} --no-save ./stray.tgz`,
    unlisted: '@any/stray',
    list: `${NPM} -D ./stray.tgz`,
    listMore: 'npm pkg set dependencies.inner=file:inner.tgz',
    removed: 'old/7.js',
  },
};

test.for([
  ['pip', 'nothing'],
  ['npm', 'nothing'],
  ['npm', 'overlays'],
])('work waits if %s installed what is not listed, or lost a file (without %s)', async ([name, without], context) => {
  const { program, files, setUp, install, installUnlisted, unlisted, list, listMore, removed } = INSTALLERS[name];
  needs(context, program);
  const crew = await startCrew({
    files: { ...files, '.gitignore': '.venv\nnode_modules\n' },
    host: { env: { CREWMESH_SANDBOX_WITHOUT: without } },
  });
  expect(await crew.run('sh', ['-ec', setUp(crew)])).toMatchObject({ code: 0 });
  const ask = (tool, command, input) => {
    crew.model.script = doing(`set -e; ${command}`);
    return crew.call(tool, input);
  };

  const first = await ask('ask_local', `${install}; ${installUnlisted}`, { prompt: 'Go.', verify: 'true' });
  expect(first.status, first.text).toBe('ready');
  expect(first.text).toContain(`packages that no manifest lists: ${unlisted}.`);
  const mended = await ask('message_job', list, { job_id: first.id, message: 'List it.' });
  expect(mended.status, mended.text).toBe('done');

  const removal = `${listMore}; rm $(find . -path '*/${removed}')`;
  const last = await ask('ask_local', removal, { prompt: 'Go.', verify: 'true' });
  expect(last.status, last.text).toBe('ready');
  expect(last.text).toMatch(new RegExp(`which do not land: \\S+/${removed}\\.$`, 'm'));
});
