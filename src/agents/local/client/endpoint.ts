import { expandVariables } from '../../../config/environment.ts';
import type { Provider } from '../../../config/schema.ts';
import { type CrewError, errnoOf, messageOf, type Outlook } from '../../../system/errors.ts';
import { withoutKeys } from '../../../system/text.ts';
import { type FailureKind, failure } from '../../failures.ts';

/** A provider, ready to be called. */
export interface Endpoint {
  provider: Provider;
  /** The OpenAI-compatible API. */
  base: string;
  /** Where a server's own API lives, beside /v1. */
  root: string;
  headers: Record<string, string>;
}

/** Takes a URL with or without /v1, or the whole URL of the chat route. */
export function addressOf(baseUrl: string): Pick<Endpoint, 'base' | 'root'> {
  const { origin, pathname } = new URL(baseUrl);
  const path = pathname.replace(/(\/chat\/completions)?\/*$/, '');
  const base = origin + (/\/v\d/.test(path) ? path : `${path}/v1`);
  return { base, root: base.replace(/\/v1$/, '') };
}

export function endpointOf(provider: Provider): Endpoint {
  const key = provider.apiKeyEnv && { authorization: `Bearer $${provider.apiKeyEnv}` };
  const headers = Object.entries(expandVariables({ ...key, ...provider.headers }));
  return {
    provider,
    ...addressOf(provider.baseUrl),
    // A key read from a file often ends in a newline, which no header may hold.
    headers: Object.fromEntries(headers.map(([name, value]) => [name, value.trim()])),
  };
}

/** `detail` is the server's own message, in which some servers repeat the key. */
export function endpointFailure(
  kind: FailureKind,
  { provider, root, headers }: Endpoint,
  detail: string,
  outlook?: Outlook,
): CrewError {
  const secrets = Object.values(headers)
    .flatMap((value) => value.split(' '))
    .filter((word) => word.length >= 8);
  const login = provider.apiKeyEnv
    ? `check the key in ${provider.apiKeyEnv}`
    : "give a key, through the provider's `apiKeyEnv` (--key-env) or CREWMESH_API_KEY";
  const said = withoutKeys(detail, secrets);
  return failure(kind, { title: `The local worker on ${root}`, login }, said, outlook);
}

/** A connection that could not be made or was lost. Its `cause` is the system's error. */
export function networkFailure(endpoint: Endpoint, cause: unknown): CrewError {
  // Where a name has several addresses, Node gives an error with a code and no message.
  const said = messageOf(cause) || String(errnoOf(cause));
  return Object.assign(endpointFailure('no_connection', endpoint, said), { cause });
}
