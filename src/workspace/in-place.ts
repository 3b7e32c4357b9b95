import { rmSync } from 'node:fs';
import { checkoutOf, presentTree } from './measure.ts';
import { type Landing, OpenRun, type Workspace } from './open-run.ts';
import { entriesOf, writeEntries, writeTree } from './trees.ts';

/** A run that writes straight into the project. */
export class InPlace extends OpenRun implements Workspace {
  readonly folder = this.work().folder;
  /** How the project stood at the start. */
  readonly index = checkoutOf(this.shadow, this.work()).index;

  toCopy = (text: string): string => text;
  toProject = (text: string): string => text;

  /** Nothing is removed, since it could be the user's. It is taken to have been there from the start. */
  async dropLeftovers(): Promise<void> {
    const { shadow, run } = this;
    const after = (await presentTree(shadow, this.ledger)) ?? run.before;
    if (after === run.after) return;
    const [own, since] = await Promise.all([entriesOf(shadow, run), entriesOf(shadow, { before: run.after, after })]);
    const ownPaths = new Set(own.map(({ path }) => path));
    const leftovers = since.filter(({ path }) => !ownPaths.has(path));
    await shadow.withIndex(this.index, async (index) => {
      await writeEntries(shadow, index, leftovers);
      const before = await writeTree(shadow, index);
      shadow.keepIndex(index, this.index);
      this.save({ ...run, before, after });
    });
  }

  async land(): Promise<Landing> {
    return { status: 'landed' };
  }

  async close(): Promise<void> {
    this.end();
    rmSync(this.index, { force: true });
  }
}
