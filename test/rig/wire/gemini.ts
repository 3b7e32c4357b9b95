import { INPUT_TOKENS, OUTPUT_TOKENS, textOf } from './common.ts';

const STATUSES = { 400: 'INVALID_ARGUMENT', 401: 'UNAUTHENTICATED', 404: 'NOT_FOUND', 429: 'RESOURCE_EXHAUSTED' };
const ROUTING = {
  reasoning: '',
  complexity_reasoning: '',
  complexity_score: 1,
  model_choice: 'flash',
  next_speaker: 'user',
};

/** generateContent, which Gemini CLI speaks. */
export const gemini = {
  agent: 'gemini',
  route: /generateContent$/i,
  read(body, path) {
    const messages = body.contents.filter(({ role }) => role === 'user').map(({ parts }) => parts);
    const responses = messages.flat().flatMap((part) => part.functionResponse?.response ?? []);
    return {
      model: /models\/([^:]+)/.exec(path)[1],
      texts: messages.map(textOf).filter(Boolean),
      tools: (body.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? []).map(({ name }) => name),
      results: responses.map((response) => response.output ?? JSON.stringify(response)),
    };
  },
  /** The CLI's own questions to a routing model, which are no part of a test's script. */
  aside: ({ body }) => body.generationConfig?.responseMimeType === 'application/json' && JSON.stringify(ROUTING),
  write(request, { text, calls }) {
    const parts = calls.map(({ name, input }) => ({ functionCall: { name, args: input } }));
    if (text !== undefined) parts.unshift({ text });
    const response = {
      candidates: [{ index: 0, finishReason: 'STOP', content: { role: 'model', parts } }],
      usageMetadata: {
        promptTokenCount: INPUT_TOKENS,
        candidatesTokenCount: OUTPUT_TOKENS,
        totalTokenCount: INPUT_TOKENS + OUTPUT_TOKENS,
      },
    };
    return request.path.includes(':stream') ? [response] : response;
  },
  error: (code, message) => ({ error: { code, message, status: STATUSES[code] ?? 'INTERNAL' } }),
};
