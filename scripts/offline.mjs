// Runs a command with loopback as its only network, so that a vendor CLI reaches the scripted models and nothing else.
import { spawnSync } from 'node:child_process';
import { delimiter, resolve } from 'node:path';

const env = { ...process.env, PATH: [resolve('node_modules/.bin'), process.env.PATH, '/usr/sbin'].join(delimiter) };
const namespace = ['--net', '--map-current-user', '--keep-caps', '--'];

if (spawnSync('unshare', [...namespace, 'ip', 'link', 'set', 'lo', 'up'], { env }).status !== 0) {
  console.error(
    'This runs the real vendor CLIs with no network, which takes Linux with user namespaces, unshare and ip.\n' +
      'On Debian or Ubuntu: apt-get install bubblewrap socat iproute2',
  );
  process.exit(1);
}
// Only root keeps the capabilities that raising loopback needed: bubblewrap refuses them in any other user.
const asUser = process.getuid() === 0 ? '' : 'setpriv --inh-caps=-all --ambient-caps=-all';
const script = `ip link set lo up && exec ${asUser} "$@"`;
const { status } = spawnSync('unshare', [...namespace, 'sh', '-c', script, 'offline', ...process.argv.slice(2)], {
  env,
  stdio: 'inherit',
});
process.exit(status ?? 1);
