import { CrewError } from '../../system/errors.ts';
import type { Conversation, ConversationSetup, Emit, Image } from '../agent.ts';
import { History } from './history.ts';

export function openConversation(setup: ConversationSetup): Conversation {
  const closing = new AbortController();
  const { signal } = closing;
  const stopped = new Promise<never>((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  stopped.catch(() => {});
  let history: History | undefined;
  let takesMessages = false;
  let running: Promise<unknown> | undefined;

  async function turn(prompt: string, emit: Emit, images?: Image[]): Promise<string> {
    signal.throwIfAborted();
    history ??= new History(setup.jobFolder, setup.resume);
    history.startTurn(prompt, images);
    emit({ type: 'session', id: history.id });
    const onAnswer = (): void => {
      takesMessages = false;
    };
    takesMessages = true;
    try {
      const { runTurn } = await import('./loop.ts');
      return await runTurn({ setup, history, emit, signal, onAnswer });
    } finally {
      takesMessages = false;
      if (history.unsaved) emit({ type: 'note', text: `A follow-up will lack part of this turn: ${history.unsaved}.` });
    }
  }

  return {
    turn(prompt, emit, images) {
      const answer = turn(prompt, emit, images);
      running = answer.catch(() => {});
      return Promise.race([answer, stopped]);
    },
    async steer(message) {
      if (!takesMessages || signal.aborted) return false;
      history?.queue(message);
      return true;
    },
    isOpen: () => !signal.aborted,
    async close() {
      closing.abort(new CrewError('agent_failed', 'The local worker was stopped.', 'Send it a message to go on.'));
      await running;
    },
  };
}
