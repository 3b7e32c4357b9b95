import * as z from 'zod';

export const NOT_A_NAME = 'must be the name of an environment variable, not its value';
export const variableName = z.string().regex(/^[A-Za-z_]\w*$/, NOT_A_NAME);

export const hostName = z
  .string()
  .regex(
    /^(\*\.)?[a-z\d_-]+(\.[a-z\d_-]+)*(:\d{1,5})?$/,
    'must be a host name in lower case, without http:// or a path',
  );

export const allowancesSchema = z.strictObject({
  network: z.boolean().default(false).describe('Commands may use the network.'),
  port: z.array(z.int().min(1).max(65_535)).optional().describe('Ports of this machine that commands may reach.'),
  host: z.array(hostName).optional().describe('Hosts that commands may reach through a proxy, such as `*.npmjs.org`.'),
  env: z.array(variableName).default([]).describe('Variables that commands may see.'),
  read: z.array(z.string()).optional().describe('More paths that jobs may read.'),
  write: z.array(z.string()).default([]).describe('More paths that the commands of a writing job may write.'),
  projects: z
    .array(z.string())
    .optional()
    .describe('Other projects in which a lead that works here may start writers.'),
  shell: z.boolean().default(false).describe('Agents get a shell even where no sandbox confines it.'),
});

export type Allowances = z.output<typeof allowancesSchema>;
