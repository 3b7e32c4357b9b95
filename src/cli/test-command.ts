import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readPlainFile } from '../agents/instructions.ts';
import { listFolder, projectFolders } from '../system/files.ts';
import { jsonOrUndefined } from '../system/lines.ts';

const LOCK_FILES = { pnpm: ['pnpm-lock.yaml'], yarn: ['yarn.lock'], bun: ['bun.lock', 'bun.lockb'] };

/** The command that runs the tests of the project in `folder`, as far as its files tell. */
export function testCommandOf(folder: string): string | undefined {
  const has = (...names: string[]): boolean => names.some((name) => existsSync(join(folder, name)));
  const says = (pattern: RegExp, ...names: string[]): boolean =>
    names.some((name) => pattern.test(readPlainFile(join(folder, name)) ?? ''));
  // In a workspace the lock file is at the top.
  const isLockedBy = (...names: string[]): boolean =>
    projectFolders(folder).some((each) => names.some((name) => existsSync(join(each, name))));

  const manifest = jsonOrUndefined(readPlainFile(join(folder, 'package.json')) ?? '') as
    | { scripts?: { test?: unknown }; packageManager?: unknown }
    | undefined;
  const script = manifest?.scripts?.test;
  const manager =
    /^(npm|pnpm|yarn|bun)@/.exec(String(manifest?.packageManager))?.[1] ??
    Object.entries(LOCK_FILES).find(([, names]) => isLockedBy(...names))?.[0] ??
    'npm';

  const venv = ['.venv', 'venv'].find((name) => has(`${name}/bin/python`));
  const runner = ['uv', 'poetry'].find((name) => isLockedBy(`${name}.lock`));
  const python = runner ? `${runner} run python` : venv ? `${venv}/bin/python` : 'python3';
  const usesPytest =
    has('pytest.ini', 'conftest.py', 'tests/conftest.py') ||
    says(/\bpytest\b/, 'pyproject.toml', 'setup.cfg', 'tox.ini', 'requirements.txt', 'requirements-dev.txt');

  const commands: [isUsed: boolean, command: string][] = [
    // `npm init` writes a script that only fails. `bun test` would not run the script.
    [
      typeof script === 'string' && !/^\s*$|no test specified/.test(script),
      manager === 'bun' ? 'bun run test' : `${manager} test`,
    ],
    [says(/^test\s*:(?!=)/m, 'Makefile'), 'make test'],
    [has('Cargo.toml'), 'cargo test'],
    [has('go.mod'), 'go test ./...'],
    [usesPytest, `${python} -m pytest`],
    [has('manage.py'), `${python} manage.py test`],
    [listFolder(join(folder, 'tests')).some((name) => /^test.*\.py$/.test(name)), `${python} -m pytest`],
    [has('pom.xml'), has('mvnw') ? './mvnw test' : 'mvn test'],
    [has('build.gradle', 'build.gradle.kts', 'gradlew'), has('gradlew') ? './gradlew test' : 'gradle test'],
    [
      says(/enable_testing|include\(CTest/i, 'CMakeLists.txt'),
      'cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure',
    ],
    [has('deno.json', 'deno.jsonc'), 'deno test'],
    [has('mix.exs'), 'mix test'],
    [has('Package.swift'), 'swift test'],
    [has('.rspec'), 'bundle exec rspec'],
    [has('phpunit.xml', 'phpunit.xml.dist'), 'vendor/bin/phpunit'],
    [listFolder(folder).some((name) => /\.slnx?$/.test(name)), 'dotnet test'],
  ];
  return commands.find(([isUsed]) => isUsed)?.[1];
}
