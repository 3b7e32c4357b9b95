import { plain, spelledOut } from '../../system/text.ts';
import { type Finding, MEANING, type ProofRun, placeOf, type ReviewResult } from './findings.ts';

// The whole of a review, as Markdown.

function fenced(label: string, text: string | undefined, language = ''): string[] {
  if (text === undefined) return [];
  const longest = (text.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = '`'.repeat(longest + 1);
  return [label, `${fence}${language}\n${text.split(/\r?\n/).map(spelledOut).join('\n')}\n${fence}`];
}

const PLACES = { change: 'On the reviewed code', fix: 'With the fix', base: 'On the base' };

function runText({ on, code, output }: ProofRun): string[] {
  const label = `${PLACES[on]}: ${code === null ? 'no exit code' : `exit ${code}`}`;
  return output ? fenced(label, output) : [label];
}

function findingText(finding: Finding, level = '##'): string[] {
  const { verdict, severity, foundBy, problem, reason, quote, fix, proof, runs, duplicates = [] } = finding;
  return [
    `${level} ${verdict} ${spelledOut(placeOf(finding))} ${severity} (${foundBy.join(', ')})`,
    plain(problem),
    `It is ${verdict} because ${reason}.`,
    ...fenced('Quote:', quote),
    ...fenced('Fix:', fix),
    ...fenced('Proof:', proof, 'sh'),
    ...runs.flatMap(runText),
    ...duplicates.flatMap((duplicate) => findingText(duplicate, '### The same defect:')),
  ];
}

export function savedReport(title: string, { findings, reviewers, unreviewed }: ReviewResult): string {
  const who = reviewers.map(
    ({ name, job, status, failure }) => `- ${name} (${job}): ${status}${failure ? `. ${failure}` : ''}`,
  );
  const parts = [
    `# ${title}`,
    who.join('\n'),
    ...fenced('No reviewer got through these files:', unreviewed.join('\n') || undefined),
    ...(findings.length > 0 ? [MEANING] : []),
    ...findings.flatMap((finding) => findingText(finding)),
    ...reviewers.flatMap(({ name, text }) =>
      fenced(`## Unchecked: the report of ${name}, which could not be read`, text),
    ),
  ];
  return `${parts.join('\n\n')}\n`;
}
