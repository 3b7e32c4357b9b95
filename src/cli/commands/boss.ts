import { Argument } from 'commander';
import { type AddCommand, examples } from '../command.ts';
import { print } from '../output.ts';

async function boss(state?: 'on' | 'off'): Promise<void> {
  if (state) (await import('../../config/edit.ts')).editUserConfig(['boss'], state === 'on');
  const isOn = await (await import('../../install/boss.ts')).isBossOn();
  const forced = process.env.CREWMESH_BOSS ? ' here, because CREWMESH_BOSS is set and overrides the config' : '';
  print(`Boss mode is ${isOn ? 'on' : 'off'}${forced}.`);
  if (isOn) print('It acts in Claude Code, through the hooks of `crewmesh install` or of the plugin.');
}

export const addBoss: AddCommand = (program) => {
  program
    .command('boss')
    .description('remind Claude Code to delegate, and block its edit tools')
    .addArgument(new Argument('[state]', 'leave it out to see the state').choices(['on', 'off']))
    .addHelpText('after', examples('boss on', 'boss off', 'boss'))
    .action(boss);
};
