import { join } from 'node:path';
import { hooks } from '../../.claude-plugin/plugin.json';
import { settingsFolder } from '../config/hosts.ts';
import { launcherScript } from '../system/locations.ts';
import type { Choices, Setting } from './host.ts';

const PLUGIN = 'crewmesh@crewmesh';

/** The plugin's hooks, with absolute paths, and the settings that keep the plugin from serving a second time. */
export function claudeSettings({ project, approve }: Choices): Setting[] {
  const file = project
    ? join(project, '.claude', 'settings.local.json')
    : join(settingsFolder('claude'), 'settings.json');
  const ownHooks = Object.entries(hooks).flatMap(([event, groups]) =>
    groups.map((group) => ({
      file,
      what: 'the wake-up and boss mode hooks',
      path: ['hooks', event],
      item: {
        ...group,
        hooks: group.hooks.map((hook) => ({
          ...hook,
          command: process.execPath,
          args: [launcherScript(), ...hook.args.slice(1)],
        })),
      },
    })),
  );
  const what = "no second server from crewmesh's plugin";
  const approvals = [
    { path: ['permissions', 'allow'], item: 'mcp__crewmesh' },
    ...(project ? [{ path: ['enabledMcpjsonServers'], item: 'crewmesh' }] : []),
  ];
  return [
    ...ownHooks,
    { file, what, path: ['deniedMcpServers'], item: { serverName: 'plugin:crewmesh:crewmesh' } },
    { file, what, path: ['enabledPlugins', PLUGIN], value: (enabled) => enabled && false },
    ...(approve ? approvals.map((approval) => ({ file, what: 'the tools pre-approved', ...approval })) : []),
  ];
}
