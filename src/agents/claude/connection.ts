import { randomUUID } from 'node:crypto';
import { briefing } from '../../sandbox/briefing.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { NO_SHELL_NOTE, shellIsAvailable } from '../../sandbox/shell.ts';
import type { Child } from '../../system/processes.ts';
import type { Program } from '../../system/programs.ts';
import type { ConversationSetup, Image } from '../agent.ts';
import { requireEffort } from '../effort.ts';
import { Patience } from '../patience.ts';
import { endedEarly, readEvents, requireProgram, unsupportedVersion, versionOf } from '../process/cli.ts';
import { type Connection, type Launcher, scratchFolder } from '../process/conversation.ts';
import { inCopy, turnSandbox, viewOf } from '../process/view.ts';
import { approve, refused } from './approvals.ts';
import { claudeCommand } from './command.ts';
import { CLAUDE } from './failures.ts';
import { unreadInstructions } from './instructions.ts';
import { userFile } from './settings.ts';
import { toolsFor } from './tools.ts';
import { type ClaudeEvent, type ListedModel, resultFailure, Turn } from './turn.ts';

const unsupported = async (program: Program, what: string): Promise<Error> =>
  unsupportedVersion(CLAUDE, await versionOf(program), what);

async function whyEnded(child: Child, program: Program, folder: string): Promise<Error> {
  const ended = await endedEarly(CLAUDE.title, child, folder);
  const complaint = /^error: (unknown option|option '.*' argument).*/m.exec(child.stderrTail())?.[0];
  return complaint ? unsupported(program, complaint) : ended;
}

const INITIALIZE = 'initialize';

const SHELL_BRIEFING = 'Each Bash command starts afresh in the working directory, and what it starts ends with it.';

const imageBlock = ({ mediaType, bytes }: Image): object => ({
  type: 'image',
  source: { type: 'base64', media_type: mediaType, data: bytes.toString('base64') },
});

function notesFor({ rights, own }: ConversationSetup, tools: string[]): string[] {
  const lacksFetch = own.allowed_tools?.includes('WebFetch') && !tools.includes('WebFetch');
  return [
    ...(rights.shell && !tools.includes('Bash') ? [NO_SHELL_NOTE] : []),
    ...(lacksFetch ? ['It had no WebFetch: that takes `crewmesh allow network` from the user.'] : []),
  ];
}

/** Claude Code only warns of an effort that it does not know. Which model its settings choose is not known yet. */
function checkEffort({ model, profile }: ConversationSetup, effort: string, models: ListedModel[]): void {
  const name = model ?? profile?.model;
  const named = models.filter(({ value, resolvedModel }) => name && [value, resolvedModel].includes(name));
  const choices = (named.length > 0 ? named : models).flatMap((each) => each.supportedEffortLevels ?? []);
  requireEffort(name ?? CLAUDE.title, effort, [...new Set(choices)]);
}

/** Starts Claude Code and speaks its stream-json protocol. */
export async function connect(setup: ConversationSetup, launcher: Launcher): Promise<Connection> {
  const program = requireProgram(CLAUDE);
  const tools = toolsFor(setup, await shellIsAvailable(setup.rights));
  const scratch = scratchFolder(launcher);
  const hasShell = tools.includes('Bash');
  const sections = [
    briefing(viewOf(setup), hasShell),
    ...(hasShell ? [SHELL_BRIEFING] : []),
    ...unreadInstructions(setup),
  ];
  const child = launcher.start(await inCopy(claudeCommand(program, setup, tools, scratch), setup));
  const projects = userFile('projects', setup.profile);
  const patience = new Patience(Boolean(setup.resume));
  const send = (message: object): void => {
    child.stdin.write(`${JSON.stringify(message)}\n`);
  };
  const ask = (request: object, id: string = randomUUID()): void =>
    send({ type: 'control_request', request_id: id, request });
  // Unasked, it names the cost only as a turn ends.
  const askForCost = (): void => {
    if (setup.config.budget?.usd) ask({ subtype: 'get_usage', skip_behaviors: true });
  };
  let onModels: (models: ListedModel[]) => void;
  const listed = new Promise<ListedModel[]>((resolve) => {
    onModels = resolve;
  });
  ask({ subtype: 'initialize', appendSystemPrompt: sections.join('\n\n') }, INITIALIZE);

  let running: { turn: Turn; sandbox(): Promise<Sandbox>; resolve(answer: string): void } | undefined;

  async function receive(event: ClaudeEvent): Promise<void> {
    if (event.type === 'control_request') {
      const { tool_name = '', tool_use_id, input } = event.request;
      running?.turn.asked.add(tool_use_id);
      const response = running
        ? approve(tool_name, input, {
            scratch,
            projects,
            sessionId: running.turn.sessionId,
            sandbox: await running.sandbox(),
          })
        : refused('the turn is over');
      send({ type: 'control_response', response: { subtype: 'success', request_id: event.request_id, response } });
    } else if (event.type === 'control_response' && event.response.request_id === INITIALIZE) {
      onModels(event.response.response?.models ?? []);
    } else if (running) {
      if (event.type === 'stream_event' && event.event?.type === 'message_stop') askForCost();
      const answer = running.turn.read(event);
      if (running.turn.ranUnasked) throw await unsupported(program, 'it ran a command without asking');
      if (answer === undefined) return;
      running.resolve(answer);
      running = undefined;
    } else if (event.type === 'result' && event.is_error) {
      throw resultFailure(event);
    }
  }

  async function readUntilEnd(): Promise<never> {
    for await (const event of readEvents(child)) if (typeof event !== 'string') await receive(event as ClaudeEvent);
    throw await whyEnded(child, program, setup.folder);
  }
  const ended = readUntilEnd();
  ended.catch(child.stop);
  const effort = setup.own.reasoning_effort;
  if (effort) checkEffort(setup, effort, await Promise.race([listed, ended]));

  function say(content: string | object[], onRead?: () => void): boolean {
    if (!running || !child.isRunning()) return false;
    const uuid = randomUUID();
    running.turn.unanswered.add(uuid);
    if (onRead) running.turn.onRead.set(uuid, onRead);
    // Without `client_composed`, it would expand @names and run a leading /command.
    send({ type: 'user', uuid, client_composed: true, message: { role: 'user', content } });
    return true;
  }

  let answered: Promise<string> | undefined;
  return {
    turn(prompt, emit, images = []) {
      answered = new Promise((resolve, reject) => {
        for (const text of notesFor(setup, tools)) emit({ type: 'note', text });
        ended.catch(reject);
        running = { turn: new Turn(emit, patience), sandbox: turnSandbox(setup), resolve };
        askForCost();
        say(images.length > 0 ? [...images.map(imageBlock), { type: 'text', text: prompt }] : prompt);
      });
      return answered;
    },
    steer: (message) =>
      new Promise((settle) => {
        if (!say(message, () => settle(true))) return settle(false);
        answered?.then(
          () => settle(true),
          () => settle(false),
        );
      }),
  };
}
