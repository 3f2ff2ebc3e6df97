import { AwsClient } from 'aws4fetch';
import * as z from 'zod';
import { lockedFetch } from '../../core/http.ts';
import { type Environment, SettingError } from '../settings/read.ts';
import { required } from './settings.ts';

export type SecretFields = Record<string, string>;
export type ReadSecret = (id: string) => Promise<SecretFields>;

/** A function wires itself anew this often, and so takes up a changed secret. The old pool empties itself. */
export const REWIRE_MS = 5 * 60_000;

const LIMITS = { timeoutMs: 5000, maxBytes: 256 * 1024 };

const replySchema = z.object({ SecretString: z.string().default(''), __type: z.string().optional() });
const fieldsSchema = z.record(z.string().trim(), z.string().trim());

/** A database's URL as its provider gives it: bare, as a `psql` command, or as a line of `.env`. */
const PROVIDERS_URL = /^(?:psql +|(?:export +)?DATABASE_URL *= *)?(['"]?)(postgres(?:ql)?:.*)\1$/;

export function parseFields(id: string, text: string): SecretFields {
  const [, , url] = PROVIDERS_URL.exec(text.trim()) ?? [];
  if (url) return { DATABASE_URL: url };
  try {
    return fieldsSchema.parse(JSON.parse(text.trim()));
  } catch {
    // The parser's own message would quote the secret.
    throw new Error(
      `The secret ${id} must be a JSON object whose values are strings. A database’s may be its URL alone.`,
    );
  }
}

/** Every cold start waits for its secrets, and the AWS SDK takes longer to load than they take to read. */
function connect(env: Environment): (action: 'Get' | 'Put', id: string, input?: object) => Promise<string> {
  const region = required(env, 'AWS_REGION');
  const url = env.AWS_ENDPOINT_URL ?? `https://secretsmanager.${region}.amazonaws.com`;
  const aws = new AwsClient({
    accessKeyId: required(env, 'AWS_ACCESS_KEY_ID'),
    secretAccessKey: required(env, 'AWS_SECRET_ACCESS_KEY'),
    sessionToken: env.AWS_SESSION_TOKEN,
    service: 'secretsmanager',
    region,
    retries: 3,
  });
  const attempt = lockedFetch(url, LIMITS, (input, init) => aws.fetch(input, init));
  // The client retries a server's error, but not a connection that stalled or died during a freeze.
  const send = (init: RequestInit): Promise<Response> => attempt(url, init).catch(() => attempt(url, init));
  return async (action, id, input) => {
    const response = await send({
      method: 'POST',
      headers: {
        'content-type': 'application/x-amz-json-1.1',
        'x-amz-target': `secretsmanager.${action}SecretValue`,
      },
      body: JSON.stringify({ SecretId: id, ...input }),
    });
    const reply = replySchema.parse(await response.json().catch(() => ({})));
    if (response.ok) return reply.SecretString;
    const done = action === 'Get' ? 'read' : 'written';
    throw new Error(`The secret ${id} could not be ${done}: ${reply.__type ?? response.status}.`);
  };
}

export function createSecretReader(env: Environment): ReadSecret {
  const call = connect(env);
  return async (id) => parseFields(id, await call('Get', id));
}

export function createSecretWriter(env: Environment): (id: string, fields: SecretFields) => Promise<void> {
  const call = connect(env);
  return async (id, fields) => {
    await call('Put', id, {
      SecretString: JSON.stringify(fields),
      ClientRequestToken: crypto.randomUUID(),
    });
  };
}

/** Adds the settings from the secret that `variable` names, if it names one. It may hold only `allowed`. */
export async function withSecretSettings(
  env: Environment,
  readSecret: ReadSecret,
  variable: string,
  allowed: readonly string[],
): Promise<Environment> {
  const id = env[variable];
  if (!id) return env;
  const secret = await readSecret(id);
  if (Object.keys(secret).some((name) => !allowed.includes(name)))
    throw new SettingError(variable, `the secret may hold only ${allowed.join(', ')}`);
  return { ...env, ...secret };
}
