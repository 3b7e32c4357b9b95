/** What Claude Code sends a hook on stdin, as far as we read it. */
export interface HookEvent {
  hook_event_name: string;
  session_id: string;
  tool_name?: string;
  tool_input?: { file_path?: string; job_id?: string; job_ids?: string[]; any?: boolean };
  tool_response?: string | { text?: string }[];
}
