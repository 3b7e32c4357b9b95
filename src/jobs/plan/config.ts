import { type LoadedConfig, loadConfig } from '../../config/load.ts';
import type { Caller } from '../caller.ts';

/** An agent's children use its config: it must not pick another by naming a folder. */
export const configFor = (folder: string | undefined, { member }: Caller): LoadedConfig =>
  loadConfig(member?.run.record.spec.userFolder ?? folder);
