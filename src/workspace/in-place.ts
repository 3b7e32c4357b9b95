import { rmSync } from 'node:fs';
import { someOf } from '../system/text.ts';
import { companyOf, forgetLandings, leaveCompany } from './company.ts';
import { withProject } from './landing.ts';
import { checkoutOf, measureRun } from './measure.ts';
import { type Landing, OpenRun, type Workspace } from './open-run.ts';
import type { Rights } from './rights.ts';
import type { Confinement } from './sandbox-view.ts';
import { entriesOf, writeEntries, writeTree } from './trees.ts';

/** A run that writes straight into the project. */
export class InPlace extends OpenRun implements Workspace {
  readonly folder = this.work().folder;
  /** How the project stood at the start. */
  readonly index = checkoutOf(this.shadow, this.work()).index;

  toCopy = (text: string): string => text;
  toProject = (text: string): string => text;
  confinement = (rights: Rights): Confinement => ({ folder: this.folder, rights });

  override caveats(): string[] {
    const others = someOf([...new Set(companyOf(this.shadow, this.work().jobId).writers)]);
    const mixed = `${others} wrote in this folder at the same time, so \`changed:\` and undo may cover that work too. \`worktree\` keeps writers apart.`;
    return [...super.caveats(), ...(others ? [mixed] : [])];
  }

  protected look(): Promise<string[]> {
    return withProject(this.shadow, async () => {
      const { run, ignored } = await measureRun(this.shadow, this.ledger, this.run);
      this.save(run);
      forgetLandings(this.shadow, this.work().jobId);
      return ignored;
    });
  }

  /** Nothing is removed, since it could be the user's. It is taken to have been there from the start. */
  protected async dropLeftovers(): Promise<void> {
    const { shadow, run: earlier } = this;
    await this.look();
    if (this.run.after === earlier.after) return;
    const [own, all] = await Promise.all([entriesOf(shadow, earlier), entriesOf(shadow, this.run)]);
    const ownPaths = new Set(own.map(({ path }) => path));
    const leftovers = all.filter(({ path }) => !ownPaths.has(path));
    await shadow.withIndex(this.index, async (index) => {
      await writeEntries(shadow, index, leftovers);
      const before = await writeTree(shadow, index);
      shadow.keepIndex(index, this.index);
      this.save({ ...this.run, before });
    });
  }

  async land(): Promise<Landing> {
    return { status: 'landed' };
  }

  async close(): Promise<void> {
    this.end();
    leaveCompany(this.shadow, this.work().jobId);
    rmSync(this.index, { force: true });
  }
}
