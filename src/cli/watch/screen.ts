import { emitKeypressEvents, type Interface, type Key } from 'node:readline';
import { cut } from '../columns.ts';
import { EXIT } from '../command.ts';

/** The other screen, no cursor, no wrapping, and pasted text marked as such. */
const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h';
const LEAVE = '\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l';
/** Node's default makes the escape key wait half a second for a sequence that may follow. */
const KEY_OPTIONS = { escapeCodeTimeout: 50 } as unknown as Interface;

export interface Keystroke extends Key {
  /** What it types, if anything. */
  text?: string;
  isPasted: boolean;
}

interface Screen {
  /** Rewrites only the lines that differ. */
  draw(lines: string[]): void;
  close(): void;
}

export const screenSize = (): { width: number; height: number } => ({
  width: process.stdout.columns || 80,
  height: process.stdout.rows || 24,
});

/** Takes over the terminal, and gives it back however this process ends or is suspended. */
export function openScreen(on: { key(key: Keystroke): void; redraw(): void }): Screen {
  const { stdin, stdout } = process;
  let shown: string[] = [];
  let isOpen = false;
  let isPasted = false;

  function setOpen(open: boolean): void {
    if (open === isOpen) return;
    isOpen = open;
    stdout.write(open ? ENTER : LEAVE);
    stdin.setRawMode(open);
  }

  function repaint(): void {
    shown = [];
    on.redraw();
  }

  function suspend(): void {
    setOpen(false);
    // To the whole group, as the terminal would. This returns once the shell has resumed it.
    process.kill(0, 'SIGTSTP');
    setOpen(true);
    repaint();
  }

  function onKey(text: string | undefined, key: Key): void {
    if (key.name?.startsWith('paste-')) isPasted = key.name === 'paste-start';
    else if (key.ctrl && key.name === 'c') process.exit(EXIT.interrupted);
    else if (key.ctrl && key.name === 'z' && process.platform !== 'win32') suspend();
    else on.key({ ...key, text, isPasted });
  }

  const leave = (): never => process.exit(EXIT.interrupted);
  process.on('exit', () => setOpen(false));
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT']) process.on(signal, leave);
  emitKeypressEvents(stdin, KEY_OPTIONS);
  stdin.on('keypress', onKey).on('end', leave).on('error', leave);
  stdout.on('resize', repaint);
  setOpen(true);

  return {
    draw(lines) {
      if (!isOpen) return;
      const { width, height } = screenSize();
      const next = Array.from({ length: height }, (_, row) => lines[row] ?? '');
      const edits = next.map((line, row) => (line === shown[row] ? '' : `\x1b[${row + 1}H\x1b[2K${cut(line, width)}`));
      shown = next;
      stdout.write(edits.join(''));
    },
    close() {
      setOpen(false);
      stdin.pause();
    },
  };
}
