import { expect, test } from 'vitest';
import { diffSince } from '../../src/workspace/git-diff.ts';
import { picture, startProject } from './project.ts';

test('the diff has commits since the merge base, edits and new files, and runs nothing of the repo', async () => {
  const project = await startProject({ files: { 'a.txt': 'a\n', 'b.txt': 'b\n', 'same.txt': 's\n' } });
  project.sh(`git branch topic; echo main > main.txt; git add .; git commit -qm main; git checkout -q topic
    echo committed > a.txt; git commit -qam a; echo edited > b.txt; echo new > '새 [1].txt'; echo KEY=1 > .env
    touch -d yesterday same.txt; echo '* filter=mark diff=mark' > .git/info/attributes; git config filter.mark.required true
    for key in filter.mark.clean diff.mark.textconv diff.external core.fsmonitor; do git config $key 'touch ran; cat'; done`);
  const before = picture(project.project, []);
  const diff = await diffSince(project.project, 'main');
  expect(diff.match(/^\+\w+/gm)).toEqual(['+committed', '+edited', '+new']);
  expect(diff).toContain('새 [1].txt');
  expect(diff).not.toMatch(/main\.txt|same\.txt/);
  expect(picture(project.project, [])).toEqual(before);
});

test.each([
  ['HEAD', 'nothing in'],
  ['nowhere', 'is no commit'],
  ['--output=x', 'is no commit'],
])('the diff since %s is refused', async (ref, message) => {
  const project = await startProject();
  project.sh('touch -d yesterday README.md');
  await expect(diffSince(project.project, ref)).rejects.toThrow(message);
});
