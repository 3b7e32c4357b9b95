export async function main(args: string[]): Promise<void> {
  await (await import('./cli/program.ts')).runCli(args);
}
