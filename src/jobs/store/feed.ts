import { type FSWatcher, watch } from 'node:fs';
import { ifPresent, makePrivateFolder } from '../../system/files.ts';
import { recoverAll } from '../owners/recover.ts';
import type { JobRecord } from '../record.ts';
import { isFinished } from '../state.ts';
import { catalogueFolder, latestListings } from './catalogue.ts';
import { jobFolder, readRecordIfSound } from './files.ts';

/** Events that come this close together are read together. */
const GATHER_MS = 80;
const CLOCK_MS = 1000;

export interface Scope {
  /** Absent: every project. */
  project?: string;
  /** How many ended jobs to keep in view. Every unfinished one is. */
  limit: number;
}

/** Gets every job in view, and the ids of those whose record or log has changed. */
export type OnJobs = (jobs: Map<string, JobRecord>, changed: Set<string>) => void;

/**
 * Follows the catalogue and the folder of each job in view, until `signal` fires. The one timer is a clock, which
 * runs only while a job does: it moves the times on, and finds an owner that died without a word.
 */
export function followJobs({ project, limit }: Scope, signal: AbortSignal, onJobs: OnJobs): Promise<void> {
  const jobs = new Map<string, JobRecord>();
  const watchers = new Map<string, FSWatcher | undefined>();
  let changed = new Set<string>();
  let isListStale = true;
  let gathering: NodeJS.Timeout | undefined;
  let clock: NodeJS.Timeout | undefined;
  let fail: (error: unknown) => void;

  function soon(): void {
    if (!signal.aborted) gathering ??= setTimeout(refresh, GATHER_MS);
  }

  function watchJob(id: string): void {
    const onEvent = (): void => {
      changed.add(id);
      soon();
    };
    // Windows reports a pruned folder as an error.
    watchers.set(id, ifPresent(() => watch(jobFolder(id), onEvent))?.on('error', onEvent));
    changed.add(id);
  }

  function relist(): void {
    const wanted = new Set<string>();
    let ended = 0;
    for (const listing of latestListings(project)) {
      if (!isFinished(listing) || ended++ < limit) wanted.add(listing.id);
    }
    for (const id of wanted) if (!watchers.has(id)) watchJob(id);
    for (const [id, watcher] of watchers) {
      if (wanted.has(id)) continue;
      watcher?.close();
      for (const collection of [watchers, jobs, changed]) collection.delete(id);
    }
  }

  function refresh(): void {
    gathering = undefined;
    try {
      if (isListStale) relist();
      isListStale = false;
      for (const id of changed) {
        const record = readRecordIfSound(id);
        if (record) jobs.set(id, record);
        else jobs.delete(id);
      }
      onJobs(jobs, changed);
      changed = new Set();
      if ([...jobs.values()].every(isFinished)) return;
      clock ??= setTimeout(() => {
        clock = undefined;
        recoverAll().then(soon, fail);
      }, CLOCK_MS);
    } catch (error) {
      fail(error);
    }
  }

  const catalogue = watch(makePrivateFolder(catalogueFolder()), () => {
    isListStale = true;
    soon();
  });
  return new Promise<void>((resolve, reject) => {
    fail = reject;
    catalogue.on('error', reject);
    signal.addEventListener('abort', () => resolve());
    refresh();
  }).finally(() => {
    for (const timer of [gathering, clock]) clearTimeout(timer);
    for (const watcher of [catalogue, ...watchers.values()]) watcher?.close();
  });
}
