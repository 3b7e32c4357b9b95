import { isInside } from '../system/files.ts';
import { isSecretFile } from './key-files.ts';
import type { Sandbox } from './sandbox.ts';
import type { Withheld } from './survey.ts';
import { seenTop } from './view.ts';

const nameOf = ({ path, identity }: Withheld): string => `${identity} ${path}`;

/** An agent that runs whole in one sandbox keeps its mounts, which do not cover a secret that is saved later. */
export class LateSecrets {
  readonly #covered: Set<string>;
  #sandbox: Sandbox;

  constructor(first: Sandbox) {
    this.#covered = new Set(first.withheld.map(nameOf));
    this.#sandbox = first;
  }

  /** Why a file tool may not read or search a path, if it may not. `writes`: what it leaves there is the job's own. */
  async whyRefused(typed: string, writes: boolean): Promise<string | undefined> {
    const sandbox = await this.#sandbox.current();
    this.#sandbox = sandbox;
    const { path, refusal } = writes ? sandbox.write(typed) : sandbox.read(typed);
    if (refusal && (writes || isInside(seenTop(sandbox.view), path))) return refusal;
    const late = sandbox.withheld.find(
      (entry) =>
        !this.#covered.has(nameOf(entry)) &&
        isInside(path, entry.path) &&
        (entry.why === 'ignored' ? isSecretFile(entry.path) : !entry.source),
    );
    return late && `${late.path} is new and may hold secrets, so search only folders that do not hold it`;
  }
}
