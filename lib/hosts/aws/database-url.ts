import type { PoolConfig } from 'pg';
import { SettingError } from '../settings/read.ts';
import type { SecretFields } from './secrets.ts';

export interface Server {
  host: string;
  port: number;
  database: string;
  user: string;
  password: string;
  /** In PEM. Without it, the public authorities that Node.js trusts. */
  ca: string | undefined;
}

/** Providers put these in their URLs. None can weaken TLS here, and a pooler would refuse others at the start. */
const IGNORED =
  /^(sslmode|ssl|sslrootcert|sslnegotiation|channel_binding|pgbouncer|supa|connection_limit|connect_timeout|application_name)$/;

function refuse(problem: string): never {
  throw new SettingError('databaseUrlSecretArn', problem);
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return refuse('a "%" in the URL must be written %25');
  }
}

/** No message quotes the URL, which holds a password. */
export function readDatabaseUrl({ DATABASE_URL: text = '', DATABASE_CA: ca, ...rest }: SecretFields): Server {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (Object.keys(rest).length > 0) refuse('the secret may hold only DATABASE_URL and DATABASE_CA');
  if (
    !url ||
    !/^postgres(ql)?:$/.test(url.protocol) ||
    !url.password ||
    !url.username ||
    url.pathname.length < 2 ||
    url.hash
  )
    refuse(
      'the secret must hold postgres://USER:PASSWORD@HOST/DATABASE, with "@", "/", "?" and "#" in the password percent-encoded',
    );
  if ([...url.searchParams.keys()].some((name) => !IGNORED.test(name)))
    refuse('the URL has a parameter that Purser would not follow. Remove all after the "?"');
  if (ca && !ca.includes('-----BEGIN CERTIFICATE-----')) refuse('DATABASE_CA must be a certificate in PEM');
  return {
    host: url.hostname.replaceAll(/^\[|\]$/g, ''),
    port: Number(url.port || 5432),
    database: decoded(url.pathname.slice(1)),
    user: decoded(url.username),
    password: decoded(url.password),
    ca: ca || undefined,
  };
}

/** Verified TLS: the server's certificate must name the host and come from the given authorities. */
export const overTls = ({ ca, ...server }: Server): PoolConfig => ({
  ...server,
  ssl: { ca, host: server.host, rejectUnauthorized: true },
});
