import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { topOf } from '../../sandbox/view.ts';
import { isInside, listFolder, makePrivateFolder, readText } from '../../system/files.ts';
import { jsonOrUndefined } from '../../system/lines.ts';
import { stateFolder } from '../../system/locations.ts';
import type { JobRecord, Status } from '../record.ts';

// A line for each start and end of a job, in a file for each day, so that listing opens only the records it shows.

export interface Listing {
  id: string;
  status: Status;
  project: string;
  folder: string;
}

export const catalogueFolder = (): string => stateFolder('catalogue');

export const dayOf = (time: number): string => new Date(time).toISOString().slice(0, 10);

export function catalogue({ id, status, project, folder }: JobRecord): void {
  const file = join(makePrivateFolder(catalogueFolder()), dayOf(Date.now()));
  appendFileSync(file, `\n${JSON.stringify({ id, status, project, folder })}`, { mode: 0o600 });
}

/** Newest first. */
export function* listingsOf(day: string): Generator<Listing> {
  for (const line of (readText(join(catalogueFolder(), day)) ?? '').split('\n').reverse()) {
    const listing = jsonOrUndefined(line) as Listing | undefined;
    if (listing?.id) yield listing;
  }
}

/** Every start and end, newest first. With a folder: of the jobs asked from its project or working in it. */
export function* allListings(folderInProject?: string): Generator<Listing> {
  const project = folderInProject && topOf(folderInProject);
  const verdicts = new Map<string, boolean>();
  const belongs = (folder: string): boolean => {
    if (!verdicts.has(folder)) verdicts.set(folder, !project || isInside(project, folder));
    return verdicts.get(folder) === true;
  };
  for (const day of listFolder(catalogueFolder()).sort().reverse()) {
    for (const listing of listingsOf(day)) if (belongs(listing.project) || belongs(listing.folder)) yield listing;
  }
}

/** Each job once, the last to start or end first. */
export function* latestListings(project?: string): Generator<Listing> {
  const seen = new Set<string>();
  for (const listing of allListings(project)) {
    if (seen.has(listing.id)) continue;
    seen.add(listing.id);
    yield listing;
  }
}
