import { availableParallelism } from 'node:os';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Config } from '../../config/schema.ts';
import { doubtSandbox } from '../../sandbox/diagnosis.ts';
import type { Rights } from '../../sandbox/rights.ts';
import { shellIsAvailable } from '../../sandbox/shell.ts';
import { redact } from '../../system/secrets.ts';
import { type Version, withCopy } from '../../workspace/index.ts';
import { failureExcerpt } from '../run/failure-excerpt.ts';
import { type Lend, runLent } from '../run/verify.ts';
import type { ProofRun } from './findings.ts';

const LONGEST_PROOF_MS = 300_000;
const OUTPUT_KEPT = 4000;

/** Where commands can reach each other's ports or files, one could fail another, and that would pass for a defect. */
export function commandsAtOnce({ allow }: Rights): number {
  const areApart = process.platform === 'linux' && !allow.network && !allow.port?.length && allow.write.length === 0;
  return areApart && !allow.shell ? Math.min(4, availableParallelism()) : 1;
}

export type Outcome = Omit<ProofRun, 'on'>;

/** A file to hold other content, by its path in the working directory. */
export interface Edit {
  file: string;
  content: Buffer;
}

/** Runs proofs, each in a fresh copy. The same proof on the same code runs once, and once for each `repeat`. */
export class Prover {
  readonly #limits: { rights: Rights; timeoutMs: number; signal: AbortSignal };
  readonly #inTurn: LimitFunction;
  readonly #runs: { proof: string; tree: string; edit?: Edit; repeat: number; outcome: Promise<Outcome> }[] = [];

  constructor(rights: Rights, config: Config, signal: AbortSignal) {
    const timeoutMs = Math.min(config.verifyTimeoutMs, LONGEST_PROOF_MS);
    this.#limits = { rights: { ...rights, write: true }, timeoutMs, signal };
    this.#inTurn = pLimit(commandsAtOnce(rights));
  }

  run(proof: string, version: Version, edit?: Edit, repeat = 0): Promise<Outcome> {
    const isSameEdit = (other?: Edit): boolean =>
      edit && other ? edit.file === other.file && edit.content.equals(other.content) : edit === other;
    const known = this.#runs.find(
      (run) => run.proof === proof && run.tree === version.tree && run.repeat === repeat && isSameEdit(run.edit),
    );
    if (known) return known.outcome;
    const outcome = this.#inTurn(() => this.#run(proof, version, edit));
    this.#runs.push({ proof, tree: version.tree, edit, repeat, outcome });
    return outcome;
  }

  /** A proof that needs over half its time may run out of it on any code. */
  cameNearItsLimit({ ms = 0 }: Outcome): boolean {
    return ms > this.#limits.timeoutMs / 2;
  }

  /** Resolves once no proof is running, which after a failure or a stop some may still be. */
  async settled(): Promise<void> {
    for (let seen = -1; seen < this.#runs.length; ) {
      seen = this.#runs.length;
      await Promise.allSettled(this.#runs.map(({ outcome }) => outcome));
    }
  }

  async #run(proof: string, version: Version, edit?: Edit): Promise<Outcome> {
    const { rights, signal, timeoutMs } = this.#limits;
    // Unlike verify, a proof is a model's script, so it never runs unconfined without the user's leave.
    if (!(await shellIsAvailable(rights)))
      return { code: null, output: '', hindrance: 'no sandbox works here; see `crewmesh doctor`' };
    let ms = 0;
    const timed: Lend = (use) =>
      withCopy(
        version,
        (site) => {
          const start = performance.now();
          return use(site).finally(() => {
            ms = Math.round(performance.now() - start);
          });
        },
        { write: edit && { [edit.file]: edit.content }, signal },
      );
    const { code, timedOut, output, blame, site, view } = await runLent(proof, timed, {
      ...this.#limits,
      isProof: true,
    });
    signal.throwIfAborted();
    const excerpt = failureExcerpt(redact(site.toProject(output.trim())), OUTPUT_KEPT);
    // A doubt is enough: new code that needs the network fails here, and passes on the base.
    const doubt = doubtSandbox(output, view) && 'it could not connect, and the sandbox has no network';
    const cause = site.blameMove(output) ?? (blame ? `${blame.cause} (${blame.mend})` : doubt);
    const hindrance = code === 0 ? undefined : cause;
    return { code, output: timedOut ? `${excerpt}\n(stopped after ${timeoutMs} ms)`.trim() : excerpt, ms, hindrance };
  }
}
