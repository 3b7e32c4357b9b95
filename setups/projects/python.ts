const SETUPTOOLS = 'setuptools==80.9.0';
const PYTEST = 'pytest==8.4.2';
const SCM = 'setuptools-scm==8.3.1';

const pyproject = ({ requires = [SETUPTOOLS], backend = 'setuptools.build_meta', more = 'version = "1.0.0"' } = {}) =>
  `[build-system]
requires = ${JSON.stringify(requires)}
build-backend = "${backend}"

[project]
name = "shop"
requires-python = ">=3.10"
${more}
`;

/** A src layout, so that the test finds the package only through its installation. */
const SOURCES = {
  '.gitignore': '.venv\n__pycache__\n*.egg-info\n.pytest_cache\n_version.py\n',
  'pyproject.toml': pyproject(),
  'src/shop/__init__.py': 'def greet():\n    return "hello"\n',
  'tests/test_greet.py': 'from shop import greet\n\n\ndef test_greet():\n    assert greet().startswith("hello")\n',
};

const withPip = (venv, before = '') => ({
  needs: ['python3'],
  fetch: `python3 -m venv .venv && .venv/bin/pip download --dest ~/wheels ${SETUPTOOLS} ${SCM} ${PYTEST}`,
  install: `${before}python3 -m venv ${venv} && ${venv}/bin/pip install --no-index --find-links ~/wheels --editable . ${PYTEST}`,
  source: 'src/shop/__init__.py',
});

export const python = {
  'venv-editable': {
    about: 'An activated `.venv` with an editable install, and pytest on a src layout',
    ...withPip('.venv'),
    activate: 'source .venv/bin/activate',
    files: SOURCES,
    check: 'pytest -q',
  },

  'venv-outside': {
    about: 'The same with the environment in `~/envs`, and the project in the home',
    ...withPip('~/envs/shop'),
    at: '~/code/shop',
    activate: 'source ~/envs/shop/bin/activate',
    files: SOURCES,
    check: 'pytest -q',
  },

  'generated-version': {
    about: 'An ignored `_version.py` from setuptools-scm, in a `.venv` that is not activated',
    ...withPip('.venv', 'git tag v1.4.0 && '),
    files: {
      ...SOURCES,
      'pyproject.toml': pyproject({
        requires: [SETUPTOOLS, SCM],
        more: 'dynamic = ["version"]\n\n[tool.setuptools_scm]\nversion_file = "src/shop/_version.py"',
      }),
      'tests/test_version.py':
        'from shop._version import version\n\n\ndef test_version():\n    assert version == "1.4.0"\n',
    },
    check: '.venv/bin/pytest -q',
  },

  uv: {
    about: '`uv run`, which builds the project with Hatchling whenever it thinks that it must',
    needs: ['python3'],
    fetch: 'python3 -m venv pip && pip/bin/pip install uv==0.9.5 && install -D pip/bin/uv ~/.local/bin/uv && uv sync',
    install: 'uv sync --offline',
    files: {
      ...SOURCES,
      'pyproject.toml': pyproject({
        requires: ['hatchling'],
        backend: 'hatchling.build',
        more: `version = "1.0.0"\n\n[dependency-groups]\ndev = ["${PYTEST}"]`,
      }),
    },
    source: 'src/shop/__init__.py',
    check: 'uv run pytest -q',
  },
};
