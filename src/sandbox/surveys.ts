import { lstatSync } from 'node:fs';
import { digest, orNothing, stampOf } from '../system/files.ts';
import { isSettled, KeyReader } from './key-reader.ts';
import { type Findings, type Named, Surveyor, type Withheld } from './survey.ts';

// Remembers surveys, and tells when one is out of date.

export interface Survey extends Findings {
  /** Differs whenever a sandbox that was started earlier would no longer hide the right things. */
  key: string;
}

interface Known {
  survey: Survey;
  watched: string[];
  reader: KeyReader;
  /** Absent if something changed while it was being made. */
  stamp?: string;
}

function withIdentity(entry: Withheld): Withheld {
  const stats = orNothing(() => lstatSync(entry.path));
  return { ...entry, identity: stats && `${stats.ino} ${stats.birthtimeMs || stats.ctimeMs}` };
}

async function makeSurvey(top: string, named: Named, last: Known | undefined): Promise<Known> {
  const started = Date.now();
  const reader = new KeyReader(last?.reader);
  const surveyor = new Surveyor(top, named, reader);
  const findings = await surveyor.run();
  const withheld = findings.withheld.map(withIdentity);
  const survey = { ...findings, withheld, key: digest(JSON.stringify(withheld)) };
  const watched = [...surveyor.watched];
  const stamp = stampOf(watched);
  return { survey, watched, reader, stamp: watched.every((path) => isSettled(path, started)) ? stamp : undefined };
}

const remembered = {
  projects: { most: 16, known: new Map<string, Promise<Known>>() },
  extras: { most: 2048, known: new Map<string, Promise<Known>>() },
};

/** The survey of a folder as it is now. While nothing was added or removed, this reads no folder and starts no process. */
export async function surveyFolder(top: string, named: Named): Promise<Survey> {
  const { known, most } = named.isExtra ? remembered.extras : remembered.projects;
  const id = JSON.stringify([top, named]);
  const last = await known.get(id)?.catch(() => undefined);
  if (last?.stamp !== undefined && last.stamp === stampOf(last.watched) && !last.reader.findsNewKey())
    return last.survey;
  const next = makeSurvey(top, named, last);
  known.delete(id);
  known.set(id, next);
  if (known.size > most) known.delete(known.keys().next().value ?? '');
  return (await next).survey;
}
