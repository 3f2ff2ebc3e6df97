import { SQSClient } from '@aws-sdk/client-sqs';
import { parseXML } from '@aws-sdk/xml-builder';
import { AwsClient } from 'aws4fetch';
import * as z from 'zod';
import { lockedFetch } from '../../core/http.ts';
import { parseFields, type SecretFields } from '../../hosts/aws/secrets.ts';
import type { Environment } from '../../hosts/settings/read.ts';
import { CommandError, EXIT } from '../exit.ts';

// A few calls to each of ten services, whose SDK clients would double the install.

const LIMITS = { timeoutMs: 60_000, maxBytes: 16 * 1024 * 1024 };

const JSON_SERVICES = {
  kms: ['TrentService', '1.1'],
  secretsmanager: ['secretsmanager', '1.1'],
  logs: ['Logs_20140328', '1.1'],
  ssm: ['AmazonSSM', '1.1'],
  dynamodb: ['DynamoDB_20120810', '1.0'],
  freetier: ['AWSFreeTierService', '1.0'],
} as const;

const QUERY_SERVICES = {
  cloudformation: '2010-05-15',
  rds: '2014-10-31',
  ec2: '2016-11-15',
  sts: '2011-06-15',
};

class AwsError extends CommandError {
  readonly code: string;

  constructor(action: string, code: string, message: string) {
    super(`AWS refused ${action}: ${code}. ${message}`.trim());
    this.code = code;
  }
}

export const isAwsError = (error: unknown, code: RegExp): boolean =>
  error instanceof AwsError && code.test(error.code);

/** For `.catch`, where a thing that does not exist is an answer. */
export function unlessMissing(error: unknown): undefined {
  if (!isAwsError(error, /NotFound|\.Malformed$/)) throw error;
  return undefined;
}

/** In XML a list of one looks like its item, and an empty one like text. */
export const xmlList = <Item>(tag: string, item: z.ZodType<Item>): z.ZodType<Item[]> =>
  z.preprocess((list) => [(list as Record<string, unknown> | undefined)?.[tag] ?? []].flat(), z.array(item));

function failureOf(action: string, response: Response, text: string): AwsError {
  const field = (name: string): string | undefined =>
    new RegExp(`(?:<${name}>([^<]*)<|"${name}"\\s*:\\s*"((?:[^"\\\\]|\\\\.)*)")`, 'i')
      .exec(text)
      ?.slice(1)
      .join('');
  const code =
    field('__type') ?? field('Code') ?? response.headers.get('x-amzn-errortype') ?? String(response.status);
  return new AwsError(action, code.replace(/^.*#|:.*$/g, ''), field('message') ?? '');
}

/** The account and Region that the operator's own credentials lead to. */
export class AwsAccount {
  readonly region: string;
  readonly #sdk: SQSClient['config'];
  readonly #endpoint: string | undefined;

  private constructor(sdk: SQSClient['config'], region: string, endpoint: string | undefined) {
    this.#sdk = sdk;
    this.region = region;
    this.#endpoint = endpoint;
  }

  static async open(env: Environment): Promise<AwsAccount> {
    // Any of the SDK's clients finds profiles, single sign-on and roles as the AWS CLI does.
    const { config } = new SQSClient();
    const lacking = (what: string) => (): never => {
      throw new CommandError(
        `No AWS ${what} found. Sign in with the AWS CLI, and set AWS_PROFILE or AWS_REGION.`,
        EXIT.usage,
      );
    };
    const region = await config.region().catch(lacking('Region was'));
    await config.credentials().catch(lacking('credentials were'));
    return new AwsAccount(config, region, env.AWS_ENDPOINT_URL);
  }

  async #send(service: string, action: string, path: string, init: RequestInit): Promise<string> {
    const isGlobal = service === 'freetier';
    const region = isGlobal ? 'us-east-1' : this.region;
    const origin = this.#endpoint ?? `https://${service}.${region}.${isGlobal ? 'api.aws' : 'amazonaws.com'}`;
    // For each call, since a teardown can outlast a session's credentials.
    const client = new AwsClient({ ...(await this.#sdk.credentials()), service, region, retries: 5 });
    const send = lockedFetch(origin, LIMITS, (input, signed) => client.fetch(input, signed));
    const response = await send(new URL(path, origin).href, init);
    const text = await response.text();
    if (!response.ok) throw failureOf(action, response, text);
    return text;
  }

  async json(service: keyof typeof JSON_SERVICES, action: string, input: object = {}): Promise<unknown> {
    const [target, version] = JSON_SERVICES[service];
    const headers = {
      'content-type': `application/x-amz-json-${version}`,
      'x-amz-target': `${target}.${action}`,
    };
    const body = JSON.stringify(input);
    return JSON.parse((await this.#send(service, action, '/', { method: 'POST', headers, body })) || '{}');
  }

  async query(
    service: keyof typeof QUERY_SERVICES,
    action: string,
    input: Record<string, string> = {},
  ): Promise<unknown> {
    const headers = { 'content-type': 'application/x-www-form-urlencoded' };
    const body = String(new URLSearchParams({ Action: action, Version: QUERY_SERVICES[service], ...input }));
    const xml = parseXML(await this.#send(service, action, '/', { method: 'POST', headers, body }));
    const [reply] = Object.values(xml as Record<string, Record<string, unknown>>);
    return reply?.[`${action}Result`] ?? reply;
  }

  async lambda(action: string, path: string): Promise<unknown> {
    return JSON.parse(await this.#send('lambda', action, path, { method: 'GET' }));
  }

  async id(): Promise<string> {
    return z.object({ Account: z.string() }).parse(await this.query('sts', 'GetCallerIdentity')).Account;
  }

  async secret(id: string): Promise<SecretFields> {
    const reply = await this.json('secretsmanager', 'GetSecretValue', { SecretId: id });
    return parseFields(id, z.object({ SecretString: z.string().default('') }).parse(reply).SecretString);
  }
}

/** Every page's items. `read` is given the marker of the page before, under the name that its service uses. */
export async function allPages<Item>(
  name: string,
  read: (marker: Record<string, string>) => Promise<[items: Item[], next: string | null | undefined]>,
): Promise<Item[]> {
  const all: Item[] = [];
  for (let marker = {}; ;) {
    const [items, next] = await read(marker);
    all.push(...items);
    if (!next) return all;
    marker = { [name]: next };
  }
}
