import { readText, writeAtomic } from '../../system/files.ts';
import { stateFolder } from '../../system/locations.ts';

const modelsFile = (): string => stateFolder('gemini-models.txt');

/** Only a session names the models, so the latest names are kept for a quick check. */
export function rememberModels(models: string[] | undefined): void {
  const names = models?.join('\n');
  try {
    if (names && names !== readText(modelsFile())) writeAtomic(modelsFile(), names);
  } catch {
    // A full disk should not cost the job.
  }
}

export const rememberedModels = (): string[] | undefined => readText(modelsFile())?.split('\n');
