// What can be shown of Windows on any system.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, onTestFinished, test, vi } from 'vitest';
import { unwrapShim } from '../src/system/programs.ts';

const NPM_SCRIPT_SHIM = String.raw`@ECHO off
IF EXIST "%dp0%\node.exe" (
  SET "_prog=%dp0%\node.exe"
) ELSE (
  SET "_prog=node"
)
endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "%_prog%"  "%dp0%\node_modules\tool\cli.js" %*`;
const NPM_PROGRAM_SHIM = String.raw`@ECHO off
"%dp0%\node_modules\tool\tool.exe"   %*`;
const PNPM_SHIM = String.raw`@IF EXIST "%~dp0\node.exe" (
  "%~dp0\node.exe"  "%~dp0\global\tool\cli.js" %*
) ELSE (
  node  "%~dp0\global\tool\cli.js" %*
)`;

test('a .cmd shim is replaced by what it would run, so that no shell sees the arguments', () => {
  const folder = mkdtempSync(join(tmpdir(), 'crewmesh shims '));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const unwrapped = (text) => {
    writeFileSync(join(folder, 'tool.cmd'), text.replaceAll('\n', '\r\n'));
    return unwrapShim(join(folder, 'tool.cmd'));
  };
  expect(unwrapped(NPM_SCRIPT_SHIM)).toEqual({
    file: process.execPath,
    args: [join(folder, 'node_modules/tool/cli.js')],
  });
  expect(unwrapped(NPM_PROGRAM_SHIM)).toEqual({ file: join(folder, 'node_modules/tool/tool.exe'), args: [] });
  expect(unwrapped(PNPM_SHIM)).toEqual({ file: process.execPath, args: [join(folder, 'global/tool/cli.js')] });
  expect(unwrapped('@echo something else %*')).toBeUndefined();
});

test('a path on another drive is not inside a folder, and letter case does not matter', async () => {
  vi.resetModules();
  vi.doMock('node:path', async (original) => (await original()).win32);
  onTestFinished(() => vi.doUnmock('node:path'));
  const { isInside } = await import('../src/system/files.ts');
  const inside = (path) => isInside('C:\\Project', path);
  expect(['c:\\project\\a', 'D:\\Project\\a', 'C:\\Project2', '\\\\server\\share'].map(inside)).toEqual([
    true,
    false,
    false,
    false,
  ]);
});

test('a program in the current folder is never taken for an installed one, although Windows looks there first', () => {
  const folder = mkdtempSync(join(tmpdir(), 'crewmesh repo '));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, 'bin'));
  for (const path of ['tool.EXE', 'bin/tool', 'bin/tool.BAT', 'bin/tool.EXE']) writeFileSync(join(folder, path), '');
  const { outputFiles } = buildSync({
    stdin: {
      contents: "console.log(require('../src/system/programs.ts').findProgram('tool').file)",
      resolveDir: import.meta.dirname,
    },
    bundle: true,
    platform: 'node',
    write: false,
    define: { 'process.platform': '"win32"' },
    banner: { js: "require('node:path').delimiter = ';';" },
  });
  const env = { PATH: join(folder, 'bin'), HOME: folder };
  const found = execFileSync(process.execPath, { input: outputFiles[0].text, cwd: folder, env, encoding: 'utf8' });
  expect(found.trim()).toBe(join(folder, 'bin/tool.EXE'));
});
