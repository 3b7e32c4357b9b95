// What a scripted model can do, in the dialect of whichever agent is asking. Each move is a script.

const move = (dialects) => (request) => ({ calls: [dialects[request.agent]] });

export const runs = (command) =>
  move({
    claude: { name: 'Bash', input: { command } },
    codex: { name: 'exec_command', input: { cmd: command } },
    gemini: { name: 'run_shell_command', input: { command } },
    local: { name: 'run', input: { command } },
    pi: { name: 'bash', input: { command } },
  });

/** Writes with the agent's file tool. `content` is whole lines. */
export const writes = (path, content) =>
  move({
    claude: { name: 'Write', input: { file_path: path, content } },
    codex: {
      name: 'exec_command',
      input: {
        cmd: `apply_patch <<'END'\n*** Begin Patch\n*** Add File: ${path}\n${content.replace(/.*\n/g, '+$&')}*** End Patch\nEND`,
      },
    },
    gemini: { name: 'write_file', input: { file_path: path, content } },
    local: { name: 'write_file', input: { path, content } },
    pi: { name: 'write', input: { path, content } },
  });

/** Calls a crewmesh tool, as a host or as an agent with `crew_tools`. */
export const calls = (tool, input) =>
  move({
    claude: { name: `mcp__crewmesh__${tool}`, input },
    codex: { namespace: 'mcp__crewmesh', name: tool, input },
    gemini: { name: `mcp_crewmesh_${tool}`, input },
    local: { name: tool, input },
    pi: { name: tool, input },
  });

/** Plays one step for each tool result so far, then stays on the last. A step is a reply or a script. */
export const steps =
  (...list) =>
  (request) => {
    const step = list[Math.min(request.results.length, list.length - 1)];
    return typeof step === 'function' ? step(request) : step;
  };

/** Answers with the last tool result, so that a test sees what the model saw. */
export const reportsResult = (request) => `RESULT ${request.results.at(-1)}`;

/** Picks the script whose key is in the conversation's user texts, the latest text first. */
export const byPrompt = (scripts) => (request) => {
  const keys = request.texts.toReversed().flatMap((text) => Object.keys(scripts).filter((key) => text.includes(key)));
  const script = scripts[keys[0]] ?? `no script for: ${request.prompt.slice(0, 200)}`;
  return typeof script === 'function' ? script(request) : script;
};

/** Holds a reply back: `gate.before(reply)` is a script, `await gate.reached` sees it asked, `gate.open()` lets it go. */
export function makeGate() {
  const gate = {};
  let reach;
  gate.reached = new Promise((resolve) => {
    reach = resolve;
  });
  const opened = new Promise((resolve) => {
    gate.open = resolve;
  });
  gate.before = (reply) => async (request) => {
    reach();
    await opened;
    return typeof reply === 'function' ? reply(request) : reply;
  };
  return gate;
}
