/** A change to one file. `bugLine` is where its bug is in `after`; a change without one is sound. */
export interface Diff {
  name: string;
  file: string;
  before: string;
  after: string;
  bugLine?: number;
}

export const DIFFS: Diff[] = [
  {
    name: 'last-page',
    file: 'pages.js',
    before:
      '// The number of pages that the items need.\nexport function pageCount(items) {\n  return Math.ceil(items / 10);\n}\n',
    after:
      '// The number of pages that the items need.\nexport function pageCount(items, size = 10) {\n  return Math.floor(items / size);\n}\n',
    bugLine: 3,
  },
  {
    name: 'zero-default',
    file: 'retries.js',
    before:
      '// 0 turns retries off.\nexport function retries(options) {\n  return options.retries === undefined ? 3 : options.retries;\n}\n',
    after: '// 0 turns retries off.\nexport function retries(options = {}) {\n  return options.retries || 3;\n}\n',
    bugLine: 3,
  },
  {
    name: 'every-role',
    file: 'access.js',
    before:
      '// A user needs all of the roles.\nexport function mayEnter(user, roles) {\n  for (const role of roles) if (!user.roles.includes(role)) return false;\n  return true;\n}\n',
    after:
      '// A user needs all of the roles.\nexport function mayEnter(user, roles) {\n  return roles.some((role) => user.roles.includes(role));\n}\n',
    bugLine: 3,
  },
  {
    name: 'sound-change',
    file: 'names.js',
    before:
      'export function names(users) {\n  const all = [];\n  for (const user of users) all.push(user.name);\n  return all;\n}\n',
    after: 'export function names(users) {\n  return users.map((user) => user.name);\n}\n',
  },
];
