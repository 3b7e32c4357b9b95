import type { LocalWorker } from '../../../config/schema.ts';
import { openSandbox, type Sandbox, type View } from '../../../sandbox/sandbox.ts';
import { messageOf } from '../../../system/errors.ts';
import { jsonOrUndefined } from '../../../system/lines.ts';
import { clipMiddle, oneLine } from '../../../system/text.ts';
import type { CrewLink } from '../../agent.ts';
import type { ToolOffer } from '../client/wire.ts';
import { editFile, readFile, writeFile } from './file-tools.ts';
import { run } from './run-tool.ts';
import { listFiles, search } from './search-tools.ts';
import { INVALID_CALL, Refusal, type Tool, type ToolContext } from './tool.ts';

const WRITERS = [writeFile, editFile];
const BUILT_IN = [readFile, listFiles, search, ...WRITERS, run];

const nameOf = (tool: Tool): string => tool.offer.function.name;

/** A call's arguments, or undefined where they are broken. Some models encode them twice. */
export function parseArguments(written: string): Record<string, unknown> | undefined {
  const once = written.trim() ? jsonOrUndefined(written) : {};
  const value = typeof once === 'string' ? jsonOrUndefined(once) : once;
  return value && typeof value === 'object' && !Array.isArray(value) ? (value as Record<string, unknown>) : undefined;
}

function crewTools(crew: CrewLink): Tool[] {
  return crew.tools.map(({ name, description, inputSchema }) => ({
    offer: { type: 'function', function: { name, description, parameters: inputSchema } },
    run: async (input, { signal, outputLimit }) => clipMiddle((await crew.call(name, input, signal)).text, outputLimit),
  }));
}

/** The tools of one turn. It also notices a worker that goes round in circles. */
export class Toolbox {
  private readonly all: Tool[];
  private readonly view: View;
  private sandbox?: Sandbox;
  private readonly granted: { write: boolean; shell: boolean };
  private readonly maxIdleCommands: number;
  private idleCommands = 0;
  private readonly timesCalled = new Map<string, number>();

  constructor(view: View, hasShell: boolean, worker: LocalWorker, crew: CrewLink | undefined) {
    this.all = [...BUILT_IN, ...(crew ? crewTools(crew) : [])];
    this.view = view;
    this.granted = { write: view.rights.write, shell: hasShell };
    this.maxIdleCommands = worker.maxIdleCommands;
  }

  /** Withheld tools too: calling one is an attempt to be refused, not an answer. */
  names(): string[] {
    return this.all.map(nameOf);
  }

  offers(): ToolOffer[] {
    return this.all.filter((tool) => !this.whyWithheld(tool)).map(({ offer }) => offer);
  }

  /** Gives the result for the model, also of a call that failed. Rejects only when the turn is stopped. */
  async call(name: string, input: Record<string, unknown>, context: Omit<ToolContext, 'sandbox'>): Promise<string> {
    const subject = input.command ?? input.pattern ?? input.path;
    const title = oneLine(typeof subject === 'string' ? `${name} ${subject}` : name);
    const tool = this.all.find((candidate) => nameOf(candidate) === name);
    const problem = tool?.check?.(input);
    context.emit({ type: 'step', title: tool && !problem ? title : `${INVALID_CALL}: ${title}` });
    if (!tool) {
      const offered = this.offers().map((offer) => offer.function.name);
      return `Error: there is no tool "${name}". The tools are: ${offered.join(', ')}.${this.granted.write ? ' Code goes into a file, with write_file.' : ''}`;
    }
    this.sandbox = await (this.sandbox?.current() ?? openSandbox(this.view));
    try {
      const withheld = this.whyWithheld(tool);
      if (withheld) throw new Refusal(withheld, tool === run ? undefined : 'write');
      if (problem) throw new Error(this.toolThatTakes(input) ?? problem);
      const result = await tool.run(input, { ...context, sandbox: this.sandbox });
      if (!WRITERS.includes(tool)) return result + this.nudge(tool, input);
      this.idleCommands = 0;
      this.timesCalled.clear();
      return result;
    } catch (error) {
      context.signal.throwIfAborted();
      if (!(error instanceof Refusal)) return `Error: ${messageOf(error)}${this.nudge(tool, input)}`;
      context.emit({ type: 'refused', what: `${title}: ${error.message}`, access: error.access });
      return `Refused: ${error.message}.`;
    }
  }

  /** Small models mix up tools that are alike, and then change everything but the name. */
  private toolThatTakes(input: Record<string, unknown>): string | undefined {
    const given = Object.keys(input).sort().join();
    const tool = this.all.find(
      (each) =>
        !this.whyWithheld(each) &&
        !each.check?.(input) &&
        [each.offer.function.parameters.required].flat().sort().join() === given,
    );
    return tool && given.includes(',')
      ? `Those are another tool's arguments. Call ${nameOf(tool)} with them.`
      : undefined;
  }

  private whyWithheld(tool: Tool): string | undefined {
    if (WRITERS.includes(tool) && !this.granted.write) return 'this task is read-only';
    if (tool !== run) return undefined;
    if (!this.granted.shell) return 'this task has no shell';
    return this.idleCommands < this.maxIdleCommands ? undefined : `${this.idleCommands} commands ran without an edit`;
  }

  private nudge(tool: Tool, input: Record<string, unknown>): string {
    // Waiting for a job twice is no fault.
    if (!BUILT_IN.includes(tool)) return '';
    const key = nameOf(tool) + JSON.stringify(input);
    const times = (this.timesCalled.get(key) ?? 0) + 1;
    this.timesCalled.set(key, times);
    const instead = this.granted.write ? 'Change a file, or give your answer.' : 'Give your answer soon.';
    if (tool === run) {
      const idle = ++this.idleCommands;
      if (idle === this.maxIdleCommands) return `\n[${idle} commands without an edit: the shell is gone. ${instead}]`;
      if (idle === Math.ceil(this.maxIdleCommands / 2)) {
        return `\n[${idle} commands without an edit; at ${this.maxIdleCommands} you lose the shell. ${instead}]`;
      }
    }
    return times >= 3 ? `\n[You have made this same call ${times} times. Try something else. ${instead}]` : '';
  }
}
