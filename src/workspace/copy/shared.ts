import { mkdirSync } from 'node:fs';
import { join, relative, sep } from 'node:path';
import type { CopyLayout, Overlay } from '../../sandbox/view.ts';
import { isInside, realPath } from '../../system/files.ts';
import { copiesFolder } from '../../system/locations.ts';
import { layoutAt } from './copy.ts';
import { type Site, siteInCopy, siteInPlace } from './site.ts';

// A job that an agent starts works in that agent's copy, unless it gets a copy of its own.

/** A folder that takes an overlay's writes can be mounted only once at a time, so each `user` gets one on top. */
function shared(layout: CopyLayout, user: string): CopyLayout {
  const onTop = ({ path, lower, upper }: Overlay): Overlay => {
    const at = (name: string): string => join(`${layout.tree}.shared`, user, name, path);
    for (const name of ['upper', 'work']) mkdirSync(at(name), { recursive: true });
    return { path, lower: [...lower, upper], upper: at('upper'), work: at('work') };
  };
  return { ...layout, isShared: true, overlays: layout.overlays.map(onTop), caches: layout.caches?.map(onTop) };
}

/** The layout of the mounted copy in which `folder` lies, if it does. */
function layoutAround(folder: string): CopyLayout | undefined {
  const copies = realPath(copiesFolder());
  if (!isInside(copies, folder)) return undefined;
  // The project's folder, the copy's, and its tree.
  const layout = layoutAt(join(copies, ...relative(copies, folder).split(sep).slice(0, 3)));
  return layout?.mounted ? layout : undefined;
}

/** The site of a job that has no copy of its own. In another job's copy, it sees that copy as the other job does. */
export function siteOf(folder: string, jobId: string): Site {
  const layout = layoutAround(folder);
  return layout ? siteInCopy({ root: layout.tree, folder }, shared(layout, jobId)) : siteInPlace(folder);
}

/** The same site, for a command that runs while the job's agent is still there. */
export const besideAgent = (site: Site, jobId: string): Site =>
  site.copy ? { ...site, copy: shared(site.copy, `${jobId}.verify`) } : site;
