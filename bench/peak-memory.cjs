// Loaded into a command that is being timed: only the process itself can still read its peak memory as it ends.
const { readFileSync, writeSync } = require('node:fs');

process.once('exit', () => writeSync(2, /VmHWM.*/.exec(readFileSync('/proc/self/status', 'utf8'))[0]));
