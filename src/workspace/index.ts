// What the layers above use of snapshots, copies and landing.

export { siteOf } from './copy/shared.ts';
export type { Site } from './copy/site.ts';
export { withCopy } from './copy/throw-away.ts';
export type { Showing, Version } from './copy/version.ts';
export type { Landing, Recheck } from './landing/land-work.ts';
export type { Position } from './landing/position.ts';
export { openWorkspace, prepareCopy, type SpareCopy } from './open-workspace.ts';
export {
  type Base,
  baseVersion,
  diffFrom,
  type JobCopy,
  openJobCopy,
  type Pinned,
  pinnedVersion,
  pinVersion,
  readerOf,
} from './pinned.ts';
export { unnamedSettings } from './settings-files.ts';
export {
  applyWork,
  changesOfWork,
  diffWork,
  forgetWork,
  type MoveOptions,
  needsInstall,
  recoverWork,
  undoWork,
} from './stored-work.ts';
export { tidyCopies } from './tidy.ts';
export {
  commitVersion,
  filesBefore,
  positionOf,
  projectVersion,
  readChange,
  reasonToHoldSince,
  stagedVersion,
  withFilesOf,
  workVersion,
} from './versions.ts';
export { type Change, hasUnlandedWork, type Work } from './work.ts';
export type { Workspace } from './workspace.ts';
