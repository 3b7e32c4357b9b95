// With real installs: verify passes only if it runs the copy's code, by every route that leads to it.
import { expect, test } from 'vitest';
import { needs, startCrew, steps, writes } from '../rig/index.ts';

const monorepo = (version) => ({
  'package.json': { name: 'root', private: true, workspaces: ['packages/*'] },
  'pnpm-workspace.yaml': 'packages: [packages/*]\n',
  'packages/lib/package.json': { name: 'lib', version: '1.0.0', bin: { answer: 'bin.js' } },
  'packages/lib/bin.js': "#!/usr/bin/env node\nconsole.log(require('./index.js'));\n",
  'packages/lib/index.js': 'module.exports = 0;\n',
  'packages/app/package.json': {
    name: 'app',
    version: '1.0.0',
    dependencies: { lib: version },
    scripts: { both: 'answer && node -p "require(\'lib\')"' },
  },
});

// A build backend of its own lets pip make an editable install with no network.
const BACKEND = `
import os, zipfile
def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    name = 'lib-1-py3-none-any.whl'
    with zipfile.ZipFile(os.path.join(wheel_directory, name), 'w') as wheel:
        wheel.writestr('lib.pth', os.path.abspath('src'))
        wheel.writestr('lib-1.dist-info/METADATA', 'Metadata-Version: 2.1\\nName: lib\\nVersion: 1\\n')
        wheel.writestr('lib-1.dist-info/WHEEL', 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n')
        wheel.writestr('lib-1.dist-info/entry_points.txt', '[console_scripts]\\nanswer = lib:main\\n')
        wheel.writestr('lib-1.dist-info/RECORD', '')
    return name
`;

const javascript = { path: 'packages/lib/index.js', source: (n) => `module.exports = ${n};\n` };
const python = { program: 'python3', path: 'src/lib.py', source: (n) => `def main():\n    print(${n})\n` };

const PROJECTS = [
  {
    name: 'npm workspaces',
    files: monorepo('*'),
    install: 'npm install --offline',
    both: 'npm run -s both -w app',
    ...javascript,
  },
  {
    name: 'pnpm',
    files: monorepo('workspace:*'),
    install: 'pnpm install --offline',
    both: 'pnpm -s -C packages/app run both',
    ...javascript,
  },
  {
    name: 'an editable .venv',
    files: {
      'pyproject.toml': '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
      'backend.py': BACKEND,
      [python.path]: python.source(0),
    },
    install: 'python3 -m venv .venv && .venv/bin/pip install -q --no-index -e .',
    both: '.venv/bin/answer && . .venv/bin/activate && python -c "import lib; lib.main()"',
    ...python,
  },
];

test.for(PROJECTS)(
  "with $name, verify tests the copy's code, however that is made, new or reused",
  async (repo, context) => {
    if (repo.program) needs(context, repo.program);
    const crew = await startCrew({ files: repo.files });
    expect(await crew.run('sh', ['-c', `(${repo.install}) >&2 && ${repo.both}`])).toMatchObject({ stdout: '0\n0\n' });
    for (const [n, without] of ['mounts', 'mounts', 'overlays', ''].map((name, at) => [at + 1, name])) {
      const server = await crew.connect({ env: { CREWMESH_SANDBOX_WITHOUT: without } });
      crew.model.script = steps(writes(repo.path, repo.source(n)), 'Changed.');
      const verify = `(${repo.both}) | xargs | grep -x "${n} ${n}"`;
      const reply = await server.call('ask_local', { prompt: 'Change the answer.', worktree: true, verify });
      expect(reply.status, reply.text).toBe('done');
      expect(crew.read(repo.path)).toBe(repo.source(n));
    }
  },
);
