// The parts of the Agent Client Protocol, version 1, that crewmesh reads. Agents differ in what they fill in.

export interface ToolCall {
  toolCallId: string;
  title?: string;
  kind?: string;
  status?: string;
  locations?: { path: string }[];
  content?: { path?: string; content?: { text?: string } }[];
}

interface Chunk {
  content: { text?: string };
  _meta?: { retry?: boolean };
}

export type Update =
  | ({ sessionUpdate: 'agent_message_chunk' | 'agent_thought_chunk' } & Chunk)
  | ({ sessionUpdate: 'tool_call' | 'tool_call_update' } & ToolCall)
  | { sessionUpdate: 'usage_update' };

export interface PermissionRequest {
  toolCall: ToolCall;
  options: { optionId: string; kind: string }[];
}

export interface Handshake {
  agentInfo?: { version?: string };
}

export interface OpenedSession {
  sessionId?: string;
  configOptions?: { id: string; category?: string; currentValue?: string }[];
}

export interface TurnResult {
  stopReason: string;
  usage?: { inputTokens?: number; outputTokens?: number };
  _meta?: { quota?: { model_usage?: { model: string }[] } };
}

export interface McpServer {
  name: string;
  command: string;
  args: string[];
  env: [];
}

export const AUTH_REQUIRED = -32000;
