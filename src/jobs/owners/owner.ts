import type { Version } from '../../workspace/index.ts';
import { Job } from '../job.ts';
import type { TaskRecord } from '../record.ts';
import type { Run } from '../run/run.ts';
import { Slots } from '../run/slots.ts';
import { WarmConversations } from '../run/warm.ts';
import { Applies } from './applies.ts';
import { Housekeeping } from './housekeeping.ts';
import { serveOtherProcesses } from './server.ts';

/** Starts the review of a writer's work, which was made on the tree `before`, as a job under that writer. */
type ReviewWork = (writer: Run<TaskRecord>, before: string, work: Version) => Promise<Run>;

/** This process as the owner of jobs: all that they share. */
export class Owner {
  readonly slots = new Slots();
  readonly conversations = new WarmConversations();
  readonly applies = new Applies();
  readonly housekeeping = new Housekeeping();
  /** Handed in, because a review is made of the same runs that ask for it. */
  readonly reviewWork: ReviewWork;

  /** A job that nothing refers to is forgotten, since the store has all that there is to know of it. */
  readonly #jobs = new Map<string, WeakRef<Job>>();
  readonly #forgotten = new FinalizationRegistry<string>((id) => this.#jobs.get(id)?.deref() ?? this.#jobs.delete(id));
  readonly #held = new Set<Job>();
  #isListening = false;

  constructor(reviewWork: ReviewWork) {
    this.reviewWork = reviewWork;
  }

  job(id: string): Job {
    const known = this.#jobs.get(id)?.deref();
    if (known) return known;
    const job = new Job(id, this);
    this.#jobs.set(id, new WeakRef(job));
    this.#forgotten.register(job, id);
    return job;
  }

  /** Keeps a job in memory, because the store is behind it. */
  hold(job: Job): void {
    this.listen();
    this.#held.add(job);
  }

  release(job: Job): void {
    this.#held.delete(job);
  }

  get heldCount(): number {
    return this.#held.size;
  }

  runs(): Run[] {
    return [...this.#held].flatMap(({ run }) => run ?? []);
  }

  /** Lets other servers and the command line reach the jobs of this process. */
  listen(): void {
    this.#isListening ||= serveOtherProcesses(this);
  }

  /** Resolves once no job runs here and no agent is left. */
  async windDown(): Promise<void> {
    await this.conversations.setHasHost(false);
    await this.applies.ended();
    for (let runs = this.runs(); runs.length > 0; runs = this.runs()) {
      await Promise.all(runs.map(({ finished }) => finished));
    }
  }
}
