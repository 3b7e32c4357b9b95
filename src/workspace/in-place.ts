import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { someOf } from '../system/text.ts';
import { besideAgent, siteOf } from './copy/shared.ts';
import type { Site } from './copy/site.ts';
import type { Landing } from './landing/land-work.ts';
import { withProject } from './landing/landing.ts';
import { checkoutOf, measureChangeset } from './measure.ts';
import { forgetLandings, otherWritersOf, unregisterWriter } from './other-writers.ts';
import { entriesOf, writeEntries, writeTree } from './snapshots/trees.ts';
import { OpenWorkspace, type Workspace } from './workspace.ts';

/** A run that writes straight into the project. */
export class InPlace extends OpenWorkspace implements Workspace {
  readonly site = siteOf(this.work().folder, this.work().jobId);
  /** How the project stood at the start. */
  readonly index = checkoutOf(this.store, this.work()).index;

  override caveats(): string[] {
    const others = someOf([...new Set(otherWritersOf(this.store, this.work().jobId).writers)]);
    const mixed = `${others} wrote in this folder at the same time, so \`changed:\` and undo may cover that work too. Private copies, which are the default, keep writers apart.`;
    return [...super.caveats(), ...(others ? [mixed] : [])];
  }

  protected wasWritten = (path: string): boolean => this.isRecent(join(this.store.root, path));

  /** It does not heed the job's signal, because what a killed job wrote has to be measured too. */
  protected look(): Promise<string[]> {
    return withProject(this.store, async () => {
      const { changeset, ignored } = await measureChangeset(this.store, this.ledger, this.changeset);
      this.save(changeset);
      forgetLandings(this.store, this.work().jobId);
      return ignored;
    });
  }

  async verifying<T>(verify: (site: Site) => Promise<T>): Promise<T> {
    this.save(this.changeset, { measurable: false });
    try {
      return await verify(besideAgent(this.site, this.work().jobId));
    } finally {
      await this.disownLeftovers();
      this.save(this.changeset, { measurable: true });
      this.turnBegan = Date.now();
    }
  }

  async land(): Promise<Landing> {
    return { status: 'landed' };
  }

  async close(): Promise<void> {
    this.end();
    unregisterWriter(this.store, this.work().jobId);
    rmSync(this.index, { force: true });
  }

  /** What verify left is not removed, since it could be the user's. It is taken to have been there from the start. */
  private async disownLeftovers(): Promise<void> {
    const { store, changeset: earlier } = this;
    await this.look();
    if (this.changeset.after === earlier.after) return;
    const [own, all] = await Promise.all([entriesOf(store, earlier), entriesOf(store, this.changeset)]);
    const ownPaths = new Set(own.map(({ path }) => path));
    const leftovers = all.filter(({ path }) => !ownPaths.has(path));
    await store.withIndex(this.index, async (index) => {
      await writeEntries(store, index, leftovers);
      const before = await writeTree(store, index);
      store.keepIndex(index, this.index);
      this.save({ ...this.changeset, before });
    });
  }
}
