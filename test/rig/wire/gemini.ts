import { INPUT_TOKENS, OUTPUT_TOKENS, textOf } from './common.ts';

const STATUSES = { 400: 'INVALID_ARGUMENT', 401: 'UNAUTHENTICATED', 404: 'NOT_FOUND', 429: 'RESOURCE_EXHAUSTED' };
const ROUTING = {
  reasoning: '',
  complexity_reasoning: '',
  complexity_score: 1,
  model_choice: 'flash',
  next_speaker: 'user',
};

const ACCOUNT = { currentTier: { id: 'standard-tier' }, cloudaicompanionProject: 'scripted' };

/** generateContent, which Gemini CLI speaks. On a Google login it is wrapped, among questions about the account. */
export const gemini = {
  agent: 'gemini',
  route: /generateContent$|v1internal:/i,
  read(sent, path) {
    const body = sent.request ?? sent;
    const messages = (body.contents ?? []).filter(({ role }) => role === 'user').map(({ parts }) => parts);
    const responses = messages.flat().flatMap((part) => part.functionResponse?.response ?? []);
    return {
      model: /models\/([^:]+)/.exec(path)?.[1] ?? sent.model,
      texts: messages.map(textOf).filter(Boolean),
      tools: (body.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? []).map(({ name }) => name),
      results: responses.map((response) => response.output ?? JSON.stringify(response)),
    };
  },
  /** The CLI's own questions to a routing model, which are no part of a test's script. */
  aside: ({ body, path }) =>
    (!/generateContent$/i.test(path) ||
      (body.request ?? body).generationConfig?.responseMimeType === 'application/json') &&
    JSON.stringify(ROUTING),
  write(request, { text, calls, finishReason = 'STOP' }) {
    if (!/generateContent$/i.test(request.path)) return ACCOUNT;
    const parts = calls.map(({ name, input }) => ({ functionCall: { name, args: input } }));
    if (text !== undefined) parts.unshift({ text });
    const response = {
      candidates: [{ index: 0, finishReason, content: { role: 'model', parts } }],
      usageMetadata: {
        promptTokenCount: INPUT_TOKENS,
        candidatesTokenCount: OUTPUT_TOKENS,
        totalTokenCount: INPUT_TOKENS + OUTPUT_TOKENS,
      },
    };
    const sent = request.body.request ? { response } : response;
    return request.path.includes(':stream') ? [sent] : sent;
  },
  error: (code, message) => ({ error: { code, message, status: STATUSES[code] ?? 'INTERNAL' } }),
};
