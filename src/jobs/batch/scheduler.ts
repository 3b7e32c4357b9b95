import { plural } from '../../system/text.ts';
import { type BatchRecord, sumUsage, type TaskRecord, totalUsage } from '../record.ts';
import type { Driver, Run } from '../run/run.ts';
import { type Ending, isFinished } from '../state.ts';
import { mayRequeue } from './order.ts';

/** What a scheduler does to its tasks, whichever process runs them. */
export interface TaskAccess {
  read(id: string): Promise<TaskRecord>;
  /** Resolves when the task's run has ended, or the batch is stopped. */
  follow(id: string, onChange: (record: TaskRecord) => void): Promise<TaskRecord>;
  /** Says whether a skipped task is in the queue again. */
  requeue(id: string): Promise<boolean>;
  /** Says whether the task took the message. */
  tell(record: TaskRecord, text: string, from: string): boolean;
  kill(id: string): Promise<unknown>;
  /** How the batch ends if its tasks stay as they are. It may take long, as the batch's verify does. */
  conclude(tasks: TaskRecord[]): Promise<Ending>;
}

type BatchRun = Pick<Run<BatchRecord>, 'record' | 'signal' | 'start' | 'progress' | 'ask' | 'log'>;

const SUM_UP_AFTER_MS = 100;

/**
 * Sees a batch through. It judges only the tasks' latest runs: a task that is taken up again is waited for, those that
 * it had held back are queued again, and a conclusion that was reached meanwhile is reached afresh.
 */
export class Scheduler implements Driver {
  readonly #run: BatchRun;
  readonly #access: TaskAccess;
  /** The latest that is known of each task, in the batch's order. */
  readonly #tasks = new Map<string, TaskRecord>();
  /** Those that have to be read again. */
  readonly #changed: Set<string>;
  readonly #followed = new Set<string>();
  readonly #asking = new Set<string>();
  #wake = (): void => {};
  #summing?: NodeJS.Timeout;
  #failure?: unknown;
  #isOver = false;

  constructor(run: BatchRun, access: TaskAccess) {
    this.#run = run;
    this.#access = access;
    this.#changed = new Set(run.record.tasks);
    run.signal.addEventListener('abort', () => this.#wake(), { once: true });
  }

  receive(text: string, from: string): boolean {
    const takers = this.#unfinished().filter((task) => this.#access.tell(task, text, from));
    if (takers.length > 0) this.#run.log({ type: 'message', from, text });
    return takers.length > 0;
  }

  taskChanged(id: string): boolean {
    if (this.#isOver) return false;
    this.#changed.add(id);
    this.#wake();
    return true;
  }

  async work(): Promise<Ending> {
    this.#run.start();
    try {
      for (;;) {
        await this.#settle();
        this.#sumUp();
        const result = await this.#access.conclude([...this.#tasks.values()]);
        if (this.#changed.size === 0) return result;
      }
    } finally {
      this.#isOver = true;
      await this.#stopTasks();
    }
  }

  /** Resolves once every task has ended and none can be queued again. */
  async #settle(): Promise<void> {
    for (;;) {
      const woken = new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      await this.#readChanged();
      this.#run.signal.throwIfAborted();
      if (this.#failure) throw this.#failure;
      for (const [id, task] of this.#tasks) {
        const isDue = mayRequeue(task, (earlier) => this.#tasks.get(earlier) ?? task);
        if (isDue && (await this.#access.requeue(id))) this.#changed.add(id);
      }
      if (this.#changed.size > 0) continue;
      if (this.#followed.size === 0) return;
      await woken;
    }
  }

  async #readChanged(): Promise<void> {
    for (const id of this.#changed) {
      this.#changed.delete(id);
      const task = await this.#access.read(id);
      this.#show(task);
      if (!isFinished(task) && !this.#followed.has(id)) this.#follow(id);
    }
  }

  #follow(id: string): void {
    this.#followed.add(id);
    this.#access
      .follow(id, (task) => this.#show(task))
      .catch((error: unknown) => {
        this.#failure = error;
      })
      .finally(() => {
        this.#followed.delete(id);
        // Its next run may have begun already.
        this.taskChanged(id);
      });
  }

  /** A batch shows its tasks' sums, and needs input while any of them does. */
  #show(task: TaskRecord): void {
    this.#tasks.set(task.id, task);
    this.#summing ??= setTimeout(() => this.#sumUp(), SUM_UP_AFTER_MS).unref();
    if (task.status === 'needs_input') this.#asking.add(task.id);
    else this.#asking.delete(task.id);
    const asks = this.#asking.size > 0;
    if (asks !== (this.#run.record.status === 'needs_input')) this.#run.ask({ asks });
  }

  #sumUp(): void {
    clearTimeout(this.#summing);
    this.#summing = undefined;
    const tasks = [...this.#tasks.values()];
    this.#run.progress({
      activity: `${tasks.filter(isFinished).length} of ${plural(tasks.length, 'task')} finished`,
      steps: tasks.reduce((sum, { steps }) => sum + steps, 0),
      usage: sumUsage(tasks.map(totalUsage)),
    });
  }

  #unfinished(): TaskRecord[] {
    return [...this.#tasks.values()].filter((task) => !isFinished(task));
  }

  /** No task outlives its batch. */
  async #stopTasks(): Promise<void> {
    const ids = new Set([...this.#unfinished().map(({ id }) => id), ...this.#changed]);
    await Promise.allSettled(
      [...ids].map(async (id) =>
        this.#access.kill(id).then(() => this.#access.read(id).then((task) => this.#show(task))),
      ),
    );
    this.#sumUp();
  }
}
