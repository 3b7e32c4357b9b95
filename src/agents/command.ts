import { join } from 'node:path';
import { maxOutput } from '../config/environment.ts';
import type { CustomAgent } from '../config/schema.ts';
import { sandboxProblem } from '../sandbox/sandbox.ts';
import { advice, field } from '../system/advice.ts';
import { CrewError, messageOf } from '../system/errors.ts';
import { readText, writeAtomic } from '../system/files.ts';
import { type Child, startProcess } from '../system/processes.ts';
import { plain } from '../system/text.ts';
import type { Agent, Conversation, ConversationSetup, Emit, Image, Readiness } from './agent.ts';
import { failure, takesNoImages } from './failures.ts';
import { endedEarly, tooMuchOutput } from './process/cli.ts';
import { configuredProgram, confineConfigured } from './process/confined.ts';

async function readAnswer(child: Child, emit: Emit): Promise<string> {
  const limit = maxOutput();
  let [answer, size] = ['', 0];
  for await (const text of child.stdout.setEncoding('utf8') as AsyncIterable<string>) {
    size += Buffer.byteLength(text);
    if (size > limit) throw tooMuchOutput(limit);
    emit({ type: 'text', text });
    answer += text;
  }
  return plain(answer).trimEnd();
}

/** A command remembers nothing, so each later turn is given the conversation so far. */
function openCommand(name: string, entry: CustomAgent, setup: ConversationSetup): Conversation {
  const vendor = { title: name, login: 'log in to it' };
  const file = setup.jobFolder && join(setup.jobFolder, 'transcript.txt');
  let transcript: string | undefined;
  let child: Child | undefined;
  let closed = false;

  async function turn(prompt: string, emit: Emit, images: Image[] = []): Promise<string> {
    if (images.length > 0) throw takesNoImages(name);
    if (setup.model) {
      throw new CrewError(
        'bad_input',
        advice`${name} takes no ${field('model')}.`,
        `Name the model in agents.${name}.command.`,
      );
    }
    transcript ??= setup.resume ? file && readText(file) : '';
    if (transcript === undefined) throw failure('lost_conversation', vendor);
    const command = await confineConfigured(name, entry, setup);
    if (closed) throw failure('agent_failed', vendor, 'it was stopped as it started');
    child = startProcess(command);
    child.stdin.end(transcript + prompt);
    const answer = await readAnswer(child, emit);
    const { code } = await child.exited;
    if (code !== 0 || closed) {
      emit({ type: 'stderr', text: child.stderrTail() });
      throw await endedEarly(name, child, setup.folder);
    }
    transcript += `<earlier_request>\n${prompt}\n</earlier_request>\n<your_answer>\n${answer}\n</your_answer>\n\n`;
    if (file) {
      writeAtomic(file, transcript);
      emit({ type: 'session', id: 'transcript' });
    }
    return answer;
  }

  return {
    turn: (...args) => turn(...args).finally(() => child?.stop()),
    isOpen: () => !closed,
    async close(): Promise<void> {
      closed = true;
      await child?.stop();
    },
  };
}

/** Any program that reads a prompt on stdin, prints an answer and exits 0, from its entry in the config. */
export function commandAgent(name: string, entry: CustomAgent): Agent {
  return {
    name,
    title: name,
    strength: 'A command that the user added.',
    ownFields: {},
    open: (setup) => openCommand(name, entry, setup),
    async check(): Promise<Readiness> {
      try {
        const { file } = configuredProgram(name, entry);
        if (await sandboxProblem()) return { ready: false, detail: 'It needs the sandbox: see `crewmesh doctor`.' };
        return { ready: true, detail: `${file} found; its login is not checked` };
      } catch (error) {
        return { ready: false, detail: messageOf(error) };
      }
    },
  };
}
