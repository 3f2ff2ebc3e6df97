import * as z from 'zod';
import { isAccountId } from '../../core/address.ts';
import { ID_PATTERN, MAX_LENGTH } from '../../core/patterns.ts';
import { holdsSecret } from '../../core/secrets.ts';
import { OIDC_SUBJECT } from '../../wire/people.ts';
import { isLoopback } from '../../core/loopback.ts';
import {
  OIDC_ALGORITHMS,
  type OidcSettings,
  type MappedOwner,
  type SignInSettings,
} from '../../identity/settings.ts';
import { type Environment, readSetting, SettingError, wholeNumber } from './read.ts';

const OIDC_DETAILS = ['OIDC_CLIENT_ID', 'OIDC_CLIENT_SECRET', 'OIDC_AUDIENCE', 'OIDC_OWNERS'];

function isSafeUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, hostname, username, password, search, hash } = new URL(text);
  const secure = protocol === 'https:' || (protocol === 'http:' && isLoopback(hostname));
  return secure && username + password + search + hash === '';
}

const safeUrl = z
  .string()
  .refine(isSafeUrl, { error: 'must be an https URL (http only on loopback) with no query', abort: true });
const originSchema = safeUrl
  .refine((text) => new URL(text).pathname === '/', 'must have no path: Purser serves from the root')
  .transform((text) => new URL(text).origin);
const optionalText = z.string().optional();

function readOwners(env: Environment, kind: 'oidc' | 'wallet'): MappedOwner[] {
  const name = `${kind.toUpperCase()}_OWNERS`;
  const noun = kind === 'oidc' ? 'sub' : 'G…';
  const seen = new Set<string>();
  return (readSetting(env, name, optionalText)?.split(',') ?? []).map((entry, index) => {
    const refuse = (problem: string): never => {
      throw new SettingError(name, `entry ${index + 1} ${problem}. The form is ${noun}=ownerId[:subject],…`);
    };
    // A provider's subject may hold ":" and "=", so the last "=" divides the entry.
    const divide = entry.lastIndexOf('=');
    const identity = entry.slice(0, Math.max(divide, 0)).trim();
    const [ownerId = '', ...rest] = entry
      .slice(divide + 1)
      .split(':')
      .map((part) => part.trim());
    const subject = rest.length > 0 ? rest.join(':') : `${kind}:${identity}`;
    if (holdsSecret(entry) || holdsSecret(subject)) refuse('holds what looks like a secret');
    if (!(kind === 'oidc' ? OIDC_SUBJECT.test(identity) : isAccountId(identity)))
      refuse(`needs a valid ${noun} before the "="`);
    if (!ID_PATTERN.test(ownerId)) refuse('needs an owner id of letters, digits, "_" and "-"');
    if (subject === '' || subject.length > MAX_LENGTH.subject) refuse('has an empty or overlong subject');
    if (seen.has(identity)) refuse('repeats an earlier one');
    seen.add(identity);
    return { identity, ownerId, subject };
  });
}

function readOidc(env: Environment): OidcSettings | undefined {
  const issuer = readSetting(env, 'OIDC_ISSUER', safeUrl.optional());
  if (issuer === undefined) {
    const stray = OIDC_DETAILS.find((name) => readSetting(env, name, optionalText));
    if (stray) throw new SettingError('OIDC_ISSUER', `must be set, since ${stray} is`);
    return undefined;
  }
  const clientId = readSetting(env, 'OIDC_CLIENT_ID', optionalText);
  const audience = readSetting(env, 'OIDC_AUDIENCE', optionalText);
  if (!clientId && !audience)
    throw new SettingError('OIDC_CLIENT_ID', 'must be set with OIDC_ISSUER, unless OIDC_AUDIENCE is');
  if (clientId === audience)
    throw new SettingError(
      'OIDC_AUDIENCE',
      'must differ from OIDC_CLIENT_ID, or an ID token would open the API',
    );
  const algorithm = z.enum(OIDC_ALGORITHMS, `must be one of ${OIDC_ALGORITHMS.join(', ')}`).default('RS256');
  return {
    issuer,
    clientId,
    clientSecret: readSetting(env, 'OIDC_CLIENT_SECRET', optionalText),
    audience,
    algorithm: readSetting(env, 'OIDC_ALGORITHM', algorithm),
  };
}

export const readSignInSettings = (env: Environment): SignInSettings => ({
  publicUrl: readSetting(env, 'PUBLIC_URL', originSchema.optional()),
  sessionSeconds: readSetting(env, 'SESSION_SECONDS', wholeNumber(60, 30 * 86_400).default(12 * 3600)),
  oidc: readOidc(env),
  oidcOwners: readOwners(env, 'oidc'),
  walletOwners: readOwners(env, 'wallet'),
});
