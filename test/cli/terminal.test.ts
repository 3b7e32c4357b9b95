import { expect, test } from 'vitest';
import { report } from '../review/helpers.ts';
import {
  byPrompt,
  calls,
  hang,
  killProcess,
  makeGate,
  needs,
  reportsResult,
  runs,
  startCrew,
  steps,
  writes,
} from '../rig/index.ts';
import { openTerminal } from '../rig/terminal.ts';

const RETITLE = '\x1b]2;retitled\x07';
const FINDING = { file: 'a.txt', line: 1, quote: '안녕', severity: 'low', problem: 'It **only** greets' };

test('on a terminal, watch shows and steers the jobs, run shows progress, and text stays text', async (context) => {
  needs(context, 'tmux');
  const gate = makeGate();
  const crew = await startCrew({
    script: byPrompt({
      'Your claims are run': ({ model }) => (model === 'odd' ? `No report${RETITLE}` : report(FINDING)),
      '파일을 써': steps(writes('a.txt', `안녕${RETITLE}\n`), `# **다** 썼습니다${RETITLE}${'\n\nmore'.repeat(30)}`),
      물어봐: steps(calls('message_job', { job_id: 'lead', message: '어느 쪽?' }), reportsResult),
      기다려: steps(runs('echo 기다리는 중'), hang),
      인사해: steps(runs('echo 인사'), gate.before(`${RETITLE}반갑습니다`)),
    }),
  });
  const terminal = openTerminal(crew);
  const state = () => terminal.tmux('display', '-p', '#{alternate_on} #{cursor_flag} #{wrap_flag}').trim();
  terminal.enter('crewmesh watch');
  await terminal.shows('No jobs yet');

  const tasks = [
    { id: 'write', agent: 'local', prompt: '파일을 써', owns: ['a.txt'] },
    { id: 'ask', agent: 'local', prompt: '물어봐', crew_tools: true },
    { id: 'hang', agent: 'local', prompt: '기다려' },
  ];
  await crew.call('ask_batch', { tasks, background: true });
  await terminal.shows(
    /├ job_\w+ local +done .*write: 파일을 써/,
    /needs_input .*ask: 어느 쪽\?/,
    /└ .*running .*기다리/,
  );
  expect(terminal.screen({ colours: true })).toContain('\x1b[32mdone');
  terminal.resize(160, 24);
  await terminal.shows(/TASK +STEP/, /local scripted +running .*hang: 기다려 +run echo 기다리는 중/);

  terminal.press('Down', 'Enter');
  await terminal.shows('── answer', /^다 썼습니다$/m, '↓ more', 'u undo');
  terminal.press('u', 'y');
  await terminal.shows('changed: a.txt (deleted)', 'undone: a.txt');
  expect(crew.exists('a.txt')).toBe(false);
  terminal.press('a', 'y');
  await expect.poll(() => crew.exists('a.txt')).toBe(true);
  terminal.press('l');
  await terminal.shows('── log');
  terminal.press('Home');
  await terminal.shows('said: # **다** 썼습니다');
  terminal.press('d');
  await terminal.shows('── diff', '+안녕\\u{1b}]2;retitled');

  terminal.press('Left', 'Down', 'Enter');
  await terminal.shows('question: 어느 쪽?');
  terminal.press('m');
  terminal.enter('왼쪽 x q');
  await terminal.shows('said: RESULT 왼쪽 x q');

  terminal.press('Left', 'Down');
  terminal.tmux('set-buffer', 'xyq', ';', 'paste-buffer', '-p');
  terminal.press('x');
  await terminal.shows('y/n', /└ .*running/);
  terminal.press('y');
  await terminal.shows(/└ .*killed/);
  terminal.press('q');
  await expect.poll(state).toBe('0 1 1');

  terminal.enter('clear; NO_COLOR=1 crewmesh watch; echo "exit $?"; stty -a');
  await terminal.shows(/└ .*killed/);
  expect(terminal.screen({ colours: true })).not.toContain('\x1b[');
  killProcess(crew.processes().find(({ command }) => command.endsWith('.cjs watch')).pid, 'SIGTERM');
  await terminal.shows('exit 130', ' icanon');
  expect(state()).toBe('0 1 1');

  terminal.enter('clear; crewmesh run 인사해');
  await terminal.shows(/^job_\w+ running .*run echo 인사\n\s*$/);
  gate.open();
  await terminal.shows(/^job_\w+ done .*\n\n반갑습니다\n/);
  terminal.enter('clear; crewmesh review --files a.txt --agents local');
  await terminal.shows(/^unproved a.txt:1 low .*\n {2}It only greets$/m);
  terminal.enter('clear; CREWMESH_MODEL=odd crewmesh review --files a.txt --agents local');
  await terminal.shows('could not be read');
  expect(terminal.tmux('display', '-p', '#{pane_title}')).not.toContain('retitled');
});
