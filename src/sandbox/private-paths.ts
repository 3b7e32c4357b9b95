import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { AGENT_HOSTS } from '../config/hosts.ts';
import { isInside, realPaths } from '../system/files.ts';
import { configFolder, stateFolder } from '../system/locations.ts';

const UNDER_HOME = [
  '.ssh',
  '.gnupg',
  '.aws',
  '.azure',
  '.kube',
  '.docker',
  '.netrc',
  '.npmrc',
  '.pypirc',
  '.pgpass',
  '.git-credentials',
  '.password-store',
  '.cargo/credentials.toml',
  '.config/gcloud',
  '.config/gh',
  '.local/share/keyrings',
  '.local/share/opencode',
  '.cache/huggingface/token',
  'Library/Keychains',
  '.claude',
  '.claude.json',
  '.codex',
  '.gemini',
  '.pi',
];

/** Where credentials and our own state are kept. Tasks may not name these, and sandboxes hide them. */
export function privatePaths(): string[] {
  const moved = AGENT_HOSTS.flatMap(({ agent }) => agent?.folder(process.env) ?? []);
  return [...UNDER_HOME.map((path) => join(homedir(), path)), ...moved, configFolder(), stateFolder()];
}

/** Tells whether a real path is private. The checkouts that Codex keeps in its own folder are ordinary projects. */
export function privatePathTest(): (path: string) => boolean {
  const folders = realPaths(privatePaths());
  return (path) =>
    folders.some(
      (folder) => path.startsWith(folder) && isInside(folder, path) && !isInside(join(folder, 'worktrees'), path),
    );
}

/** Names of the files and folders through which git or an agent could be made to run something. */
export const SETTINGS_NAMES = [
  '.git',
  '.claude',
  '.codex',
  '.gemini',
  '.agents',
  '.pi',
  '.cursor',
  '.mcp.json',
  '.crewmesh',
  'crewmesh.config.json',
];

/** Whether a path, relative to the project, lies in git's or an agent's settings. */
export const isSettingsPath = (path: string): boolean =>
  path.split(/[/\\]/).some((part) => SETTINGS_NAMES.includes(part.toLowerCase()));

const SECRET_NAME = new RegExp(
  `^(${[
    /\.env([._-].+|rc)?|.+\.env(\.(local|dev|development|prod|production|staging))?|\.dev\.vars(\..+)?|\.flaskenv|env\.local|\.secrets?/,
    /.+\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|ovpn|tfvars(\.json)?|tfstate(\.backup)?|kubeconfig)|kubeconfig/,
    /\.(npmrc|netrc|pypirc|pgpass|git-credentials|htpasswd|s3cfg|my\.cnf|vault[-_]pass(word)?)|id_(rsa|dsa|ecdsa|ed25519)[\w-]*/,
    /(.*[._-])?(credentials|secrets?)(\.\w+)?\.(json|ya?ml|toml|ini|txt|properties)/,
    /.*(service[-_]?account|firebase-adminsdk|client_secret).*\.json/,
  ]
    .map(({ source }) => source)
    .join('|')})$`,
  'i',
);
const SAMPLE_NAME = /(^|\.)(example|sample|template|dist)(\.|$)/i;

/** Whether a file's name is one that people keep keys under. */
export const looksSecret = (path: string): boolean =>
  SECRET_NAME.test(basename(path)) && !SAMPLE_NAME.test(basename(path));
