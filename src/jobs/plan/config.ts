import { type LoadedConfig, loadConfig } from '../../config/load.ts';
import { oneLine, someOf } from '../../system/text.ts';
import type { Caller } from '../caller.ts';
import type { Run } from '../run/run.ts';

/** An agent's children use its config: it must not pick another by naming a folder. */
export const configFor = (folder: string | undefined, { member }: Caller): LoadedConfig =>
  loadConfig(member?.run.record.spec.userFolder ?? folder);

/** For the job that a host or the user asked for, which speaks for those under it. */
export function notePassedOver(run: Run, { untrustedFile, passedOver = [] }: LoadedConfig): void {
  if (passedOver.length === 0 || run.record.parent) return;
  const names = oneLine(someOf(passedOver, 5));
  run.note(
    `${untrustedFile} is not trusted, so these settings did not apply: ${names}. \`crewmesh trust\` accepts it.`,
  );
}
