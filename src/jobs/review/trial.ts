import { basename, relative, resolve } from 'node:path';
import { withSlashes } from '../../system/files.ts';
import { readerOf, type Version } from '../../workspace/index.ts';
import { buildFor, buildOutputOf, removalOf } from './build.ts';
import type { Finding, ProofRun } from './findings.ts';
import type { Edit, Prover } from './proofs.ts';
import type { Spot } from './quote.ts';
import { mayOnlySearch, spoiled } from './searching.ts';

// From a proof's runs to a verdict.

export interface Place {
  /** From the working directory. */
  file: string;
  spot: Spot;
  /** Absent for a file that was deleted or lies outside the project. */
  content?: Buffer;
}

export interface Setting {
  prover: Prover;
  version: Version;
  /** Gives undefined where there is none, as before a repo's first commit. */
  base(): Promise<Version | undefined>;
}

type Judgement = Pick<Finding, 'verdict' | 'reason' | 'runs' | 'proof'>;

export const editOf = (file: string, spot?: Spot): Edit | undefined => spot?.fixed && { file, content: spot.fixed };

const CHANCE_IN_CODE = /random|\brand\b|shuffle/i;
const NEAR_LINES = 20;
const CHANCE_IN_PROOF = /\b(shuf|date|time|now|pid|uuid\w*|thread\w*|race|setTimeout)\b|\$\$|[^&>]&\s/i;

/** With these a tossed coin is reproduced once in about 10,000 times. Every other proof is repeated once. */
const REPEATS_OF_CHANCE = 12;
const REPEATING_MS = 60_000;

class Trial {
  readonly #proof: string;
  readonly #place: Place;
  readonly #setting: Setting;
  /** The finding's file, from the top. */
  readonly #path: string;
  /** We have put a build before the reviewer's proof. */
  readonly #builds: boolean;
  readonly #runs: ProofRun[] = [];

  constructor(proof: string, place: Place, setting: Setting, builds = false) {
    const { store, folder } = setting.version;
    this.#proof = proof;
    this.#place = place;
    this.#setting = setting;
    this.#builds = builds;
    this.#path = withSlashes(relative(store.root, resolve(folder, place.file)));
  }

  async judge(): Promise<Judgement> {
    const first = await this.#run('change', this.#setting.version);
    if (first.hindrance) return this.#unproved(`its proof could not run: ${first.hindrance}`);
    return first.code === 0 ? this.#judgePass(first) : this.#judgeFailure(first);
  }

  async #judgePass(first: ProofRun): Promise<Judgement> {
    const { version } = this.#setting;
    if (await this.#restsOnOldBuild()) {
      const reason = 'its proof runs your last build, which may be of other code';
      return (await this.#judgeAfterBuild()) ?? this.#unproved(reason);
    }
    if (this.#involvesChance() && !(await this.#repeats([{ ...first, version }], REPEATS_OF_CHANCE / 2)))
      return this.#unproved('its proof fails only some of the time');
    return this.#verdict('refuted', 'its proof passes');
  }

  async #judgeFailure(first: ProofRun): Promise<Judgement> {
    const { file, spot, content } = this.#place;
    const { version, prover, base } = this.#setting;
    const fix = editOf(file, spot);
    const isCured = fix !== undefined && (await this.#run('fix', version, fix)).code === 0;
    const sound = isCured ? version : await base();
    if (!sound || !(isCured || (await this.#run('base', sound)).code === 0)) {
      const text = this.#proof + first.output;
      const namesBuild = (await buildOutputOf(file, version)).some((path) => text.includes(basename(path)));
      const built = namesBuild ? await this.#judgeAfterBuild() : undefined;
      return built ?? this.#unproved('its proof fails, and nothing that was tried makes it pass');
    }
    const passing = { ...(this.#runs.at(-1) as ProofRun), version: sound, edit: isCured ? fix : undefined };
    if (first.code === null && prover.cameNearItsLimit(passing))
      return this.#unproved('its proof ran out of time, and is slow also where it passes');
    if (mayOnlySearch(this.#proof, file)) {
      const soundContent = isCured ? spot.fixed : await (await readerOf(sound))(this.#path);
      if ((await this.#passesSpoiled(sound, soundContent)) && !(await this.#passesSpoiled(version, content)))
        return this.#unproved("its proof searches the file's text, and does not run it");
    }
    // Waiting for the time limit again would take minutes.
    const toRepeat = first.code === null ? [passing] : [{ ...first, version }, passing];
    if (!(await this.#repeats(toRepeat, this.#involvesChance() ? REPEATS_OF_CHANCE : 1)))
      return this.#unproved('its proof gives different results on the same code');
    const reason = isCured ? 'its proof passes only with the fix' : 'its proof passed before the change';
    return this.#verdict('reproduced', reason);
  }

  #verdict = (verdict: Finding['verdict'], reason: string): Judgement => ({
    verdict,
    reason,
    proof: this.#proof,
    runs: this.#runs,
  });

  #unproved = (reason: string): Judgement => this.#verdict('unproved', reason);

  async #run(on: ProofRun['on'], version: Version, edit?: Edit): Promise<ProofRun> {
    const run = { on, ...(await this.#setting.prover.run(this.#proof, version, edit)) };
    this.#runs.push(run);
    return run;
  }

  /** Whether it passes even when the finding's file cannot be run. */
  async #passesSpoiled(version: Version, content?: Buffer): Promise<boolean> {
    const edit = content && { file: this.#place.file, content: spoiled(content) };
    return (await this.#setting.prover.run(this.#proof, version, edit)).code === 0;
  }

  /** For a proof that passes: whether it needs the build output, and never reads the finding's file. */
  async #restsOnOldBuild(): Promise<boolean> {
    const { file, content } = this.#place;
    const { version, prover } = this.#setting;
    const output = await buildOutputOf(file, version);
    if (!content || output.length === 0 || !(await this.#passesSpoiled(version, content))) return false;
    return (await prover.run(`${removalOf(output, version)}\n${this.#proof}`, version)).code !== 0;
  }

  /** The same proof after a build, if there is one that works. */
  async #judgeAfterBuild(): Promise<Judgement | undefined> {
    const { version, prover } = this.#setting;
    const build = !this.#builds && (await buildFor(this.#path, this.#proof, version));
    // A build that fails only on the change would otherwise reproduce any claim.
    if (!build || (await prover.run(build, version)).code !== 0) return undefined;
    return new Trial(`${build} || exit\n${this.#proof}`, this.#place, this.#setting, true).judge();
  }

  #involvesChance(): boolean {
    const { content = '', spot } = this.#place;
    const near = String(content)
      .split('\n')
      .slice(Math.max(0, spot.line - NEAR_LINES), spot.lastLine + NEAR_LINES);
    return CHANCE_IN_PROOF.test(this.#proof) || [this.#proof, ...near].some((text) => CHANCE_IN_CODE.test(text));
  }

  /** Repeats `runs` in turn, `count` times in all, and says whether each ended as before. One that did not is recorded. */
  async #repeats(runs: (ProofRun & { version: Version; edit?: Edit })[], count: number): Promise<boolean> {
    for (let [repeat, ms] = [0, 0]; repeat < count && ms < REPEATING_MS; repeat++) {
      const { on, code, version, edit } = runs[repeat % runs.length] as (typeof runs)[number];
      const outcome = await this.#setting.prover.run(this.#proof, version, edit, repeat + 1);
      ms += outcome.ms ?? 0;
      if ((outcome.code === 0) === (code === 0)) continue;
      this.#runs.push({ on, ...outcome });
      return false;
    }
    return true;
  }
}

export const tryProof = async (proof: string | undefined, place: Place, setting: Setting): Promise<Judgement> =>
  proof ? new Trial(proof, place, setting).judge() : { verdict: 'unproved', reason: 'it has no proof', runs: [] };
