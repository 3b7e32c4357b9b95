import { randomUUID } from 'node:crypto';
import { existsSync, lstatSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join, relative, resolve } from 'node:path';
import { type Advice, ASK_USER, advice } from '../system/advice.ts';
import { CrewError } from '../system/errors.ts';
import { ifPresent, isInside } from '../system/files.ts';
import type { Command } from '../system/processes.ts';
import { findProgram } from '../system/programs.ts';
import { escapeRegExp } from '../system/text.ts';
import { type Abilities, abilities } from './abilities.ts';
import { remounting } from './bubblewrap.ts';
import { ENDS_ITS_GROUP } from './confinement.ts';
import { type DenyTest, denyTest } from './denied.ts';
import { commandEnvironment } from './environment.ts';
import { attributeVariables } from './git-index.ts';
import { isSecretFile, KEY_FOLDER } from './key-files.ts';
import { layersOf, namesIn, placeOf, resolveLinks } from './locate.ts';
import { missingFrom } from './moved-files.ts';
import { type Openings, openingsFor, proxyVariables } from './network.ts';
import { isSettingsPath, looksSecret, privatePathTest } from './private-paths.ts';
import { cacheVariables, gradleRules, sharedCachesFor } from './read-only-caches.ts';
import { commandRules, copyRules, coverRules, heldCacheRules, inOrder, type Rule } from './rules.ts';
import { standInVariables } from './stand-ins.ts';
import type { Withheld } from './survey.ts';
import { shortFolder } from './temporary.ts';
import { uvCacheVariables } from './uv-cache.ts';
import { moved, seenTop, type View } from './view.ts';
import { isInCopies, type Withholding, withholdingOf } from './withholding.ts';

export { sandboxProblem, sandboxWorks } from './abilities.ts';
export type { View };

const isMac = process.platform === 'darwin';

const DENIED = 'the deny rules of whoever asked for this task name it';

export interface CommandOptions {
  /** It is started by a CLI that `cli` started. */
  insideCli?: boolean;
  /** Joins stderr to stdout through a real pipe. Node hands a child sockets, on which /dev/stderr does not open. */
  joinOutput?: boolean;
}

/** `path` is as the job sees it, with links resolved. `real` is where this process finds it. */
export type Access = { path: string; real: string; refusal?: undefined } | { path: string; refusal: string };

/** A view, with what it withholds at one moment. Commands, CLIs and file tools are all held to it. */
export class Sandbox {
  readonly view: View;
  /** False where no sandbox works. Commands then run bare, and only if the user allowed a shell. */
  readonly confines: boolean;
  /** Whether `cli` hides what is withheld. If not, the CLI's own rules have to. */
  readonly coversCli: boolean;
  /** In the project and in `directories`, by the paths that the job sees. */
  readonly withheld: Withheld[];
  /** Of two sandboxes with equal views, the older is still current if the stamps are equal. */
  readonly stamp: string;
  /** What the user's own project withholds, by its own paths. A copy simply lacks most of it. */
  readonly ofProject: Withheld[];
  readonly openings: Openings | undefined;
  readonly #abilities: Abilities;
  readonly #withholding: Withholding;
  readonly #shown: string[];
  /** What the job's file tools have written, which is its own whatever its name. */
  readonly #written: Set<string>;
  #temporary: string | undefined;
  #isPrivate: ((path: string) => boolean) | undefined;
  #denyTest: DenyTest | undefined;

  constructor(
    view: View,
    able: Abilities,
    openings: Openings | undefined,
    withholding: Withholding,
    written = new Set<string>(),
  ) {
    this.view = view;
    this.#abilities = able;
    this.openings = openings;
    this.#withholding = withholding;
    this.#written = written;
    this.ofProject = withholding.project.withheld;
    this.confines = able.problem === undefined;
    this.coversCli = able.mounts;
    this.#shown = withholding.project.shown.map((path) => join(view.copy?.project ?? seenTop(view), path));
    this.withheld = withholding.withheld;
    this.stamp = withholding.stamp;
  }

  /** Itself, or a new one if there is more to hide by now. Nothing new reaches a copy, but its job may move a folder. */
  async current(): Promise<Sandbox> {
    const { view } = this;
    if (view.copy && missingFrom(view.copy, this.ofProject.filter(isInCopies)).length === 0) return this;
    const withholding = await withholdingOf(view);
    if (withholding.stamp === this.stamp) return this;
    const withheld =
      view.rights.write && !view.copy ? this.#withoutOwnFiles(withholding.withheld) : withholding.withheld;
    if (
      JSON.stringify([withheld, withholding.attributes]) ===
      JSON.stringify([this.withheld, this.#withholding.attributes])
    )
      return this;
    return new Sandbox(view, this.#abilities, this.openings, { ...withholding, withheld }, this.#written);
  }

  /** The variables of a command. */
  environment(): Record<string, string> {
    const { copy, rights } = this.view;
    const entries = Object.entries(commandEnvironment(rights.allow))
      // A proxy is out of reach, and would take the requests that a test sends to its own server.
      .filter(([name]) => !this.confines || rights.allow.network || !/^(https?|all)_proxy$/i.test(name))
      .map(([name, value]) => [name, copy && !copy.mounted ? replacePath(value, copy.project, copy.tree) : value]);
    if (!this.confines) return Object.fromEntries(entries);
    const passed = Object.fromEntries(entries);
    const isOffline = !rights.allow.network && !rights.allow.host?.length;
    this.#temporary ??= isMac ? shortFolder(randomUUID().slice(0, 8)) : '/tmp';
    return {
      ...passed,
      ...(!this.#abilities.overlays && cacheVariables(this.view, this.#temporary)),
      // Most tools make do with their cache when they reach no registry, but uv has to be told.
      ...(isOffline && { UV_OFFLINE: '1' }),
      ...(isOffline && !this.#abilities.overlays && uvCacheVariables(this.view, this.#venvs())),
      ...(this.openings && proxyVariables(this.openings, passed.JAVA_TOOL_OPTIONS)),
      ...attributeVariables(this.#withholding.attributes),
      ...(isMac && standInVariables(this.view, this.withheld)),
      TMPDIR: this.#temporary,
    };
  }

  /** What a command sees of the disk, in the order in which the rules apply. */
  rules(insideCli = false): Rule[] {
    return commandRules(this.view, this.withheld, this.#venvs(), insideCli && this.coversCli);
  }

  /** `argv` as a command that sees only the view. All that it starts ends with it. */
  command(argv: string[], { insideCli = false, joinOutput = false }: CommandOptions = {}): Command {
    const { folder, rights } = this.view;
    const { confine, problem } = this.#abilities;
    if (!confine && !rights.allow.shell) throw noSandbox(problem);
    const env = this.environment();
    const network = rights.allow.network || this.openings;
    const confined = confine
      ? confine(argv, {
          rules: [...this.rules(insideCli), ...this.#substitutes(env)],
          cwd: folder,
          temporary: env.TMPDIR ?? '/tmp',
          network,
        })
      : [...(existsSync('/bin/bash') ? ENDS_ITS_GROUP : []), ...argv];
    const bash = joinOutput && confine && !isMac && findProgram('bash')?.file;
    // The pipe is outside the sandbox, so that it closes when the sandbox ends.
    const piped = bash ? [bash, '--norc', '-c', '"$@" 2>&1 | cat; exit $PIPESTATUS', 'bash'] : [];
    const [file = '', ...args] = [...piped, ...confined];
    return { file, args, cwd: confine ? '/' : folder, env };
  }

  /** A line for the shell. It travels in a variable, so that it is never quoted and does not show in the list of processes. */
  shell(text: string, options?: CommandOptions): Command {
    const argv =
      process.platform === 'win32'
        ? [process.env.ComSpec ?? 'cmd.exe', '/d', '/s', '/c', '%CREWMESH_COMMAND%']
        : [findProgram('bash')?.file ?? '/bin/sh', '-c', 'exec 2>&1; eval "unset CREWMESH_COMMAND; $CREWMESH_COMMAND"'];
    const command = this.command(argv, { joinOutput: true, ...options });
    return { ...command, env: { ...command.env, NO_COLOR: '1', CREWMESH_COMMAND: text } };
  }

  /**
   * A vendor's CLI, which keeps its home, keys and network, but sees the project as the job does. It holds the copy's
   * overlays until it ends: meanwhile only commands that it starts, made with `insideCli`, may run in this view.
   */
  cli(command: Command): Command {
    // With `projectSettings` it starts the project's MCP servers, whose keys it needs.
    const withheld = this.withheld.filter(
      ({ path, why }) => (why !== 'secret' && why !== 'denied') || !isSettingsPath(relative(seenTop(this.view), path)),
    );
    const rules = this.coversCli
      ? [...copyRules(this.view), ...heldCacheRules(this.view), ...coverRules(this.view, withheld)]
      : [];
    if (rules.length === 0) return command;
    const args = [...remounting(inOrder(rules), command.cwd ?? this.view.folder), command.file, ...command.args];
    return { ...command, file: this.#abilities.program, args, cwd: '/' };
  }

  /** Whether a file tool may read a path, given as the model typed it. */
  read(typed: string): Access {
    const { view } = this;
    const path = this.#resolve(typed);
    const refusal = this.whyHidden(path);
    return refusal ? { path, refusal } : { path, real: placeOf(view, path) };
  }

  /** Whether a file tool may write a path. `owns` is not checked here. */
  write(typed: string): Access {
    const { view } = this;
    const path = this.#resolve(typed);
    if (!view.rights.write) return { path, refusal: 'this task is read-only' };
    if (!isInside(view.folder, path)) return { path, refusal: 'it is outside the working directory' };
    if (isSettingsPath(relative(view.folder, path)))
      return { path, refusal: "it is part of git's or an agent's settings" };
    const [real] = layersOf(view, path);
    // Resolving leaves only a link that leads nowhere, and a write would follow it.
    if (ifPresent(() => lstatSync(real))?.isSymbolicLink()) return { path, refusal: 'it is a link to a missing file' };
    const refusal = this.whyHidden(path);
    if (refusal) return { path, refusal };
    this.#written.add(path);
    return { path, real };
  }

  /** The names that show in a folder, given by the `path` of an `Access`. */
  list = (folder: string): string[] => namesIn(this.view, folder).filter((name) => !this.whyHidden(join(folder, name)));

  /** Why a path without links may not be seen, if it may not. It touches no file, so a search can ask about each. */
  whyHidden(path: string): string | undefined {
    const { rights } = this.view;
    if (this.#isDenied(path)) return DENIED;
    if (rights.files.includes(path)) return undefined;
    const roots = [seenTop(this.view), ...rights.directories, ...(rights.allow.read ?? [])];
    const root = roots.find((folder) => isInside(folder, path));
    if (!root) return 'it is outside the working directory';
    this.#isPrivate ??= privatePathTest();
    const found = this.withheld.find((entry) => path.startsWith(entry.path) && isInside(entry.path, path));
    if (found?.why === 'denied') return DENIED;
    if (found?.why === 'key')
      return 'it holds a key, and the task did not name it in `files`; a command can read it without the key';
    if (found?.why === 'ignored' && !looksSecret(path))
      return 'git ignores it, and the task did not name it in `files`';
    if (found || this.#isPrivate(path)) return 'it may hold secrets, and the task did not name it in `files`';
    return undefined;
  }

  #venvs = (): string[] => this.#shown.filter((path) => existsSync(join(path, 'pyvenv.cfg')));

  #isDenied(path: string, isFolder?: boolean): boolean {
    const { copy, rights, seesTrueFiles } = this.view;
    if (!rights.denied || seesTrueFiles) return false;
    this.#denyTest ??= denyTest(rights.denied);
    return this.#denyTest(copy ? moved(path, copy.tree, copy.project) : path, isFolder);
  }

  /** A writer in the project makes ignored files and sockets, which must not vanish. Of what is new, only secrets do. */
  #withoutOwnFiles(withheld: Withheld[]): Withheld[] {
    const known = new Set(this.withheld.map(({ path }) => path));
    const isSecret = ({ path, isFolder, why }: Withheld): boolean =>
      why === 'ignored'
        ? this.#isDenied(path, isFolder) || (isFolder ? KEY_FOLDER.test(basename(path)) : isSecretFile(path))
        : why !== 'socket';
    return withheld.filter((entry) => known.has(entry.path) || (!this.#written.has(entry.path) && isSecret(entry)));
  }

  /** What our own variables lead to. */
  #substitutes({ GIT_COMMON_DIR, GIT_CONFIG_VALUE_0 }: Record<string, string>): Rule[] {
    const attributes = this.#withholding.attributes.length > 0 ? GIT_CONFIG_VALUE_0 : undefined;
    const ofGit = [isMac && GIT_COMMON_DIR, attributes].flatMap((path): Rule[] =>
      path ? [{ path, access: 'read' }] : [],
    );
    if (this.#abilities.overlays) return ofGit;
    return [...ofGit, { path: sharedCachesFor(this.view), access: 'write' }, ...(isMac ? [] : gradleRules('/tmp'))];
  }

  #resolve(typed: string): string {
    const absolute = resolve(
      this.view.folder,
      typed.replace(/^~(?=$|[/\\])/, () => homedir()),
    );
    return resolveLinks(this.view, absolute);
  }
}

/** Replaces a folder's path in a text, but not where it is only a part of another path. */
function replacePath(text: string, from: string, to: string): string {
  const pattern = escapeRegExp(from);
  return text.replace(new RegExp(`(?<=^|[\\s:;="']|-[IL])${pattern}(?=$|[\\s/\\\\:;"'])`, 'g'), () => to);
}

export const noSandbox = (problem: string | undefined, outcome: Advice = "a model's code is not run"): CrewError =>
  new CrewError(
    'refused',
    advice`No sandbox works here (${problem}), so ${outcome}.`,
    advice`${ASK_USER} run \`crewmesh doctor\`, which says how to get one, or \`crewmesh allow shell\` to do without.`,
  );

/** A view's sandbox as of now. While the project's folders are unchanged, this reads none and starts no process. */
export async function openSandbox(view: View): Promise<Sandbox> {
  const [able, withholding] = await Promise.all([abilities(), withholdingOf(view)]);
  return new Sandbox(view, able, able.confine && (await openingsFor(view.rights.allow)), withholding);
}
