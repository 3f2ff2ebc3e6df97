import * as z from 'zod';
import { AWS_REGION_PATTERN, DOTLESS_HOST_PATTERN } from '../core/patterns.ts';
import { bedrockModelIdSchema, modelNameSchema, templateSchema } from './guard/configuration.ts';

type Env = Readonly<Record<string, string | undefined>>;

type Server =
  | { provider: 'ollama'; baseUrl: string; model: string }
  | { provider: 'openai'; baseUrl: string; model: string; apiKey: string | undefined }
  | { provider: 'bedrock'; baseUrl: string; model: string; region: string };

export type ModelSettings = Server & {
  timeoutMs: number;
  template: string | undefined;
  /** Cuts every call short, so that a process can stop without waiting for the model. */
  signal?: AbortSignal;
};

const LOOPBACK_HOSTS = ['localhost', '127.0.0.1', '[::1]'];
const DEFAULT_TIMEOUT_SECONDS = 60;

const URL_FORM = 'must be an http:// or https:// URL without a user name, password, query or fragment';
const urlSchema = z
  .url({ protocol: /^https?$/, error: URL_FORM })
  .transform((text) => new URL(text))
  .refine((url) => url.href === url.origin + url.pathname, URL_FORM);

const privateUrlSchema = urlSchema.refine(
  ({ protocol, hostname }) =>
    protocol === 'https:' || LOOPBACK_HOSTS.includes(hostname) || DOTLESS_HOST_PATTERN.test(hostname),
  'must use https, unless its host is localhost or a name without dots',
);

// Node's fetch gives up on a silent server after 300 seconds.
const TIMEOUT_FORM = 'must be a whole number from 1 to 300';
const timeoutSchema = z
  .string()
  .regex(/^[1-9]\d*$/, TIMEOUT_FORM)
  .transform(Number)
  .refine((seconds) => seconds <= 300, TIMEOUT_FORM);

/** An error never quotes the value, which may be a key. */
function optional<Value>(env: Env, name: string, schema: z.ZodType<Value>): Value | undefined {
  const text = env[name]?.trim();
  if (!text) return undefined;
  const parsed = schema.safeParse(text);
  if (!parsed.success) throw new Error(`${name}: ${parsed.error.issues[0]?.message}.`);
  return parsed.data;
}

function required<Value>(env: Env, name: string, schema: z.ZodType<Value>): Value {
  const value = optional(env, name, schema);
  if (value === undefined) throw new Error(`${name}: must be set, since this provider’s other settings are.`);
  return value;
}

function readOllama(env: Env): Server {
  const trusted = (env.OLLAMA_TRUSTED_HOSTS ?? '')
    .split(',')
    .map((host) => host.trim().toLowerCase())
    .filter((host) => DOTLESS_HOST_PATTERN.test(host));
  const schema = urlSchema.refine(
    ({ hostname }) => [...LOOPBACK_HOSTS, ...trusted].includes(hostname),
    'must be on localhost or a host in OLLAMA_TRUSTED_HOSTS, where only names without dots count',
  );
  const baseUrl = required(env, 'OLLAMA_BASE_URL', schema).href;
  return { provider: 'ollama', baseUrl, model: required(env, 'OLLAMA_MODEL', modelNameSchema) };
}

const readOpenAi = (env: Env): Server => ({
  provider: 'openai',
  baseUrl: required(env, 'OPENAI_BASE_URL', privateUrlSchema).href,
  model: required(env, 'OPENAI_MODEL', modelNameSchema),
  apiKey: optional(env, 'OPENAI_API_KEY', z.string().regex(/^[!-~]+$/, 'must be ASCII without spaces')),
});

function readBedrock(env: Env): Server {
  const model = required(env, 'BEDROCK_MODEL_ID', bedrockModelIdSchema);
  const region = required(
    env,
    'AWS_REGION',
    z.string().regex(AWS_REGION_PATTERN, 'must be like "eu-west-1"'),
  );
  const endpoint = optional(env, 'AWS_ENDPOINT_URL_BEDROCK_RUNTIME', privateUrlSchema)?.href;
  return {
    provider: 'bedrock',
    baseUrl: endpoint ?? `https://bedrock-runtime.${region}.amazonaws.com/`,
    model,
    region,
  };
}

// OPENAI_API_KEY alone chooses nothing: many shells have it set for other programs.
const PROVIDERS = [
  { names: ['OLLAMA_BASE_URL', 'OLLAMA_MODEL'], read: readOllama },
  { names: ['OPENAI_BASE_URL', 'OPENAI_MODEL'], read: readOpenAi },
  { names: ['BEDROCK_MODEL_ID'], read: readBedrock },
];

/** Null when no model is configured. Throws an error that names a bad setting. */
export function readModelSettings(env: Env): ModelSettings | null {
  const timeoutMs = (optional(env, 'MODEL_TIMEOUT_SECONDS', timeoutSchema) ?? DEFAULT_TIMEOUT_SECONDS) * 1000;
  const template = optional(env, 'PROMPT_TEMPLATE', templateSchema);
  const isSet = (name: string): boolean => Boolean(env[name]?.trim());
  const chosen = PROVIDERS.filter(({ names }) => names.some(isSet));
  if (chosen.length > 1) {
    const clash = chosen.map(({ names }) => names.find(isSet)).join(' and ');
    throw new Error(`${clash}: only one model provider may be set.`);
  }
  return chosen[0] ? { ...chosen[0].read(env), timeoutMs, template } : null;
}
