import { basename } from 'node:path';
import type { Scope } from '../../jobs/index.ts';
import { isFinished } from '../../jobs/index.ts';
import { headline } from '../../replies/headline.ts';
import { toCrewError } from '../../system/errors.ts';
import { oneLine, plain } from '../../system/text.ts';
import { callDetached } from '../detached.ts';
import { treeOf } from '../job-table.ts';
import { cliCaller, jobs } from '../jobs.ts';
import { inCliWords } from '../wording.ts';
import { moveInBackground } from './actions.ts';
import { bodySize, chosenIndex, frameOf, type View } from './frame.ts';
import { openPane, type Pane } from './panes.ts';
import { type Keystroke, openScreen } from './screen.ts';

/** How many rows a key moves by. */
function distanceOf({ name = '', text }: Keystroke, page: number): number | undefined {
  const lines = { up: -1, k: -1, down: 1, j: 1 };
  const pages = { pageup: -page, pagedown: page, space: page };
  const ends = { home: -Infinity, end: Infinity, g: text === 'G' ? Infinity : -Infinity };
  return ({ ...lines, ...pages, ...ends } as Record<string, number>)[name];
}

export async function showLiveView(scope: Scope): Promise<void> {
  const view: View = { title: scope.project ? oneLine(basename(scope.project), 30) : 'all projects', rows: [], top: 0 };
  const over = new AbortController();
  const draw = (): void => screen.draw(frameOf(view));
  const screen = openScreen({
    key(key) {
      if (!view.asking) view.notice = undefined;
      if (view.asking) answer(view.asking, key);
      // Pasted text is never a command.
      else if (!key.isPasted && !key.ctrl) command(key);
      draw();
    },
    redraw() {
      if (view.pane?.kind === 'answer') attempt(view.pane.update());
      draw();
    },
  });

  /** What `work` returns or throws becomes the notice. */
  function attempt(work: Promise<unknown>): void {
    const tell = (notice: unknown): void => {
      if (typeof notice === 'string') view.notice = notice;
      draw();
    };
    work.then(tell, (error: unknown) => tell(inCliWords(toCrewError(error).advice)));
  }

  async function open(kind: Pane['kind'], id: string): Promise<void> {
    const pane = await openPane(kind, id);
    if (view.chosen !== id) return;
    view.pane = pane;
    if (kind === 'log') await pane.update();
  }

  function answer(asking: NonNullable<View['asking']>, { name, text = '', isPasted }: Keystroke): void {
    const { action, id, typed } = asking;
    const isEnter = name === 'return' || name === 'enter';
    if (action !== 'message' || name === 'escape') {
      view.asking = undefined;
      if (action === 'message' || text !== 'y' || isPasted) return;
      view.notice = `${{ kill: 'Stopping', apply: 'Applying', undo: 'Undoing' }[action]} ${id}…`;
      attempt(action === 'kill' ? jobs.kill(id, cliCaller()).then(headline) : moveInBackground(action, id));
    } else if (name === 'backspace') asking.typed = typed.replace(/.$/su, '');
    else if (!isEnter || isPasted) asking.typed += isEnter ? '\n' : plain(text);
    else if (typed.trim()) {
      view.asking = undefined;
      view.notice = `Sending to ${id}…`;
      attempt(callDetached('message_job', { job_id: id, message: typed }).then(() => `Sent to ${id}.`));
    }
  }

  function move(by: number): void {
    if (view.pane) view.pane.pager.scroll(by, bodySize(view));
    else view.chosen = view.rows[Math.max(0, Math.min(view.rows.length - 1, chosenIndex(view) + by))]?.record.id;
  }

  function command(key: Keystroke): void {
    const { name } = key;
    const by = distanceOf(key, bodySize(view).height);
    const record = view.rows[chosenIndex(view)]?.record;
    if (by) move(by);
    else if (name === 'q') over.abort();
    else if (name === 'escape' || name === 'left') view.pane = undefined;
    else if (!record) return;
    else if (name === 'return' || name === 'right') attempt(open(isFinished(record) ? 'answer' : 'log', record.id));
    else if (name === 'l') attempt(open('log', record.id));
    else if (name === 'd') attempt(open('diff', record.id));
    else if (name === 'm') view.asking = { action: 'message', id: record.id, typed: '' };
    else if (name === 'a' || name === 'u')
      view.asking = { action: name === 'a' ? 'apply' : 'undo', id: record.id, typed: '' };
    else if (name === 'x' && isFinished(record)) view.notice = `${record.id} has ended already.`;
    else if (name === 'x') view.asking = { action: 'kill', id: record.id, typed: '' };
  }

  await jobs
    .watch(scope, over.signal, (records, changed) => {
      view.rows = treeOf([...records.values()]);
      if (chosenIndex(view) < 0) Object.assign(view, { chosen: view.rows[0]?.record.id, pane: undefined });
      if (view.pane && view.pane.kind !== 'diff' && changed.has(view.pane.id)) attempt(view.pane.update());
      draw();
    })
    .finally(screen.close);
}
