import { type Advice, ASK_USER, advice, field, tool } from '../system/advice.ts';
import { CrewError, type Outlook } from '../system/errors.ts';
import { oneLine } from '../system/text.ts';

const LOG_IN = (login: string): Advice => advice`${ASK_USER} ${login}, or use another agent.`;

const FAILURES = {
  not_logged_in: ['is not logged in', LOG_IN],
  bad_key: ['had its key or login rejected', LOG_IN],
  bad_model: ['does not know that model', advice`Name another ${field('model')}, or leave it out.`],
  quota: ['is out of quota or rate-limited', 'Try later, or use another agent.'],
  overloaded: ["found its model's server overloaded or failing", 'Try in a few minutes, or use another agent.'],
  no_connection: ['could not reach its model', 'Check the network, proxy and base URL, or use another agent.'],
  lost_conversation: ['has lost this conversation', 'Start a new job, and give it the context it needs.'],
  unsupported_version: [
    'lacks an option that crewmesh needs',
    'Update crewmesh, or install a version that it supports.',
  ],
  too_large: ['cannot take a prompt this large', 'Shorten it, or name the files in the prompt for the agent to read.'],
  agent_failed: ['failed', 'Ask again, or use another agent.'],
} satisfies Record<string, [happened: string, next: Advice | typeof LOG_IN]>;

export type FailureKind = keyof typeof FAILURES;

export interface Vendor {
  title: string;
  /** Completes "Ask the user to …". */
  login: string;
}

/** One wording of each kind of failure for all agents. `detail` is the vendor's own message. */
export function failure(kind: FailureKind, { title, login }: Vendor, detail = '', outlook?: Outlook): CrewError {
  const [happened, next] = FAILURES[kind];
  const said = detail && ` (${oneLine(detail, 400)})`;
  return new CrewError(kind, `${title} ${happened}${said}.`, typeof next === 'function' ? next(login) : next, outlook);
}

export const cutOff = (title: string, reason: string): CrewError =>
  new CrewError(
    'agent_failed',
    `${title}'s answer was cut off (${reason}).`,
    advice`${tool('message_job')} can ask it to go on.`,
  );

export const takesNoImages = (title: string): CrewError =>
  new CrewError(
    'bad_input',
    `${title} cannot be shown images.`,
    advice`Leave them out of ${field('files')}, or use another agent.`,
  );

export function kindOfStatus(httpStatus: number | undefined): FailureKind {
  if (httpStatus === 401 || httpStatus === 403) return 'bad_key';
  if (httpStatus === 402 || httpStatus === 429) return 'quota';
  if (httpStatus === 404) return 'bad_model';
  if (httpStatus === 413) return 'too_large';
  // The request timed out, or a gateway could not reach the server behind it.
  if (httpStatus === 408 || httpStatus === 502 || httpStatus === 504) return 'no_connection';
  return httpStatus !== undefined && httpStatus >= 500 ? 'overloaded' : 'agent_failed';
}

/** The line in which a command's output says that the sandbox refused it a write. */
export const refusedWriteIn = (output: string): string | undefined =>
  output.split('\n').find((line) => /: Read-only file system(: .*)?$|\bEROFS: |^patch rejected: /.test(line));
