import { rmSync } from 'node:fs';
import type { Rights } from '../sandbox/rights.ts';
import type { View } from '../sandbox/view.ts';
import { someOf } from '../system/text.ts';
import { withProject } from './landing/landing.ts';
import { checkoutOf, measureChangeset } from './measure.ts';
import { type Landing, OpenWorkspace, type Workspace } from './open-workspace.ts';
import { forgetLandings, otherWritersOf, unregisterWriter } from './other-writers.ts';
import { entriesOf, writeEntries, writeTree } from './snapshots/trees.ts';

/** A run that writes straight into the project. */
export class InPlace extends OpenWorkspace implements Workspace {
  readonly folder = this.work().folder;
  /** How the project stood at the start. */
  readonly index = checkoutOf(this.store, this.work()).index;

  toCopy = (text: string): string => text;
  toProject = (text: string): string => text;
  view = (rights: Rights): View => ({ folder: this.folder, rights });

  override caveats(): string[] {
    const others = someOf([...new Set(otherWritersOf(this.store, this.work().jobId).writers)]);
    const mixed = `${others} wrote in this folder at the same time, so \`changed:\` and undo may cover that work too. \`worktree\` keeps writers apart.`;
    return [...super.caveats(), ...(others ? [mixed] : [])];
  }

  protected look(): Promise<string[]> {
    return withProject(this.store, async () => {
      const { run, ignored } = await measureChangeset(this.store, this.ledger, this.run);
      this.save(run);
      forgetLandings(this.store, this.work().jobId);
      return ignored;
    });
  }

  /** Nothing is removed, since it could be the user's. It is taken to have been there from the start. */
  protected async dropLeftovers(): Promise<void> {
    const { store, run: earlier } = this;
    await this.look();
    if (this.run.after === earlier.after) return;
    const [own, all] = await Promise.all([entriesOf(store, earlier), entriesOf(store, this.run)]);
    const ownPaths = new Set(own.map(({ path }) => path));
    const leftovers = all.filter(({ path }) => !ownPaths.has(path));
    await store.withIndex(this.index, async (index) => {
      await writeEntries(store, index, leftovers);
      const before = await writeTree(store, index);
      store.keepIndex(index, this.index);
      this.save({ ...this.run, before });
    });
  }

  async land(): Promise<Landing> {
    return { status: 'landed' };
  }

  async close(): Promise<void> {
    this.end();
    unregisterWriter(this.store, this.work().jobId);
    rmSync(this.index, { force: true });
  }
}
