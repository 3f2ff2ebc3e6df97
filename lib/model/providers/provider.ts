import * as z from 'zod';
import { type Fetch, lockedFetch, OutboundError } from '../../core/http.ts';
import { PlanError, unusableReply } from '../failure.ts';
import type { Prompt } from '../prompt.ts';
import type { ModelSettings } from '../settings.ts';

export interface ModelProvider {
  /** The model's text, from one attempt. */
  complete(prompt: Prompt, schema: Record<string, unknown>): Promise<string>;
}

export type SettingsOf<Name> = Extract<ModelSettings, { provider: Name }>;

// A hosted model gets no token limit: reasoning counts toward it, and one that is high enough for that is
// refused by other models. Time and bytes bound a reply.
const MAX_REPLY_BYTES = 128 * 1024;

function classify({ kind, message }: OutboundError): PlanError {
  if (kind === 'too_large') return unusableReply(`is over ${MAX_REPLY_BYTES} bytes`);
  const code = kind === 'timeout' ? 'model_timeout' : 'model_unreachable';
  return new PlanError(code, `The model server: ${message}`);
}

/** Such as "unsupported_value". Anything else in an error's body may quote a key. */
const identifier = z
  .string()
  .max(48)
  .regex(/^[a-z]+(?:[_.][a-z]+)*$/)
  .optional()
  .catch(undefined);
const errorSchema = z.object({ error: z.object({ code: identifier, param: identifier }) });

function adviceOn(status: number): string {
  if (status === 401 || status === 403) return 'Check the credentials, and that they may use this model.';
  if (status === 404) return 'Check the model’s name and the server’s URL.';
  if (status === 402 || status === 429) return 'Its quota or its rate limit is used up.';
  if (status >= 500) return 'Try again later.';
  return 'Check the model’s name, that it takes a JSON Schema for its reply, and that the context fits it.';
}

async function refusalOf(response: Response): Promise<PlanError> {
  const { code, param } = errorSchema.safeParse(await response.json().catch(() => null)).data?.error ?? {};
  const awsCode = /^[A-Za-z]{1,40}Exception/.exec(response.headers.get('x-amzn-errortype') ?? '')?.[0];
  const named = [awsCode, code, param].filter(Boolean).join(', ');
  return new PlanError(
    'model_error',
    `The model server answered with status ${response.status}${named && ` (${named})`}. ${adviceOn(response.status)}`,
  );
}

/** The locked `fetch` that every client library is given. */
export function modelFetch({ baseUrl, timeoutMs, signal }: ModelSettings): Fetch {
  const locked = lockedFetch(baseUrl, { timeoutMs, maxBytes: MAX_REPLY_BYTES, signal });
  return async (input, init) => {
    const response = await locked(input, init).catch((error: unknown) => {
      throw error instanceof OutboundError ? classify(error) : error;
    });
    if (response.ok) return response;
    throw await refusalOf(response);
  };
}

/** A reply that was cut short or filtered is unusable even if what is left parses. */
export function finishedText(text: unknown, ending: 'finished' | 'out_of_tokens' | 'stopped'): string {
  if (ending === 'out_of_tokens') {
    const message =
      'The model ran out of tokens before its reply was whole. Nothing was paid. Send less context, or use a model that reasons less.';
    throw new PlanError('model_cut_short', message);
  }
  if (ending === 'stopped') throw unusableReply('was stopped or filtered');
  if (typeof text !== 'string') throw unusableReply('holds no text');
  return text;
}
