import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type * as z from 'zod';

export type JsonSchema = z.core.JSONSchema.JSONSchema;

export const inRepo = (name: string): string => join(import.meta.dirname, '..', name);

export function typeOf(field: JsonSchema): string {
  if (field.const !== undefined) return `\`${field.const}\``;
  if (field.enum) return field.enum.map((value) => `\`${value}\``).join(' or ');
  if (field.anyOf) return field.anyOf.map(typeOf).join(' or ');
  if (field.properties) return `\`{${Object.keys(field.properties).join(', ')}}\``;
  return field.type === 'array' ? `list of ${typeOf(field.items as JsonSchema)}s` : String(field.type);
}

/** With --check it writes nothing, and fails if the file is not current. */
export function writeGenerated(name: string, content: string): void {
  if (!process.argv.includes('--check')) writeFileSync(inRepo(name), content);
  else if (readFileSync(inRepo(name), 'utf8') !== content) {
    console.error(`${name} is out of date: run \`npm run generate\`.`);
    process.exitCode = 1;
  }
}
