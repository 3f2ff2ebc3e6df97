import * as z from 'zod';
import { hashOf } from '../../core/hash.ts';
import { ID_PATTERN, MAX_LENGTH } from '../../core/patterns.ts';
import { holdsSecret } from '../../core/secrets.ts';
import { idSchema } from '../../core/text.ts';
import type { AccessSettings, OwnerKey } from '../../identity/settings.ts';
import { type Environment, readSetting, SettingError, wholeNumber } from './read.ts';
import { readSignInSettings } from './sign-in.ts';

const KEY = /^[!#-[\]-~]{24,}$/;
const KEY_FORM = 'at least 24 ASCII characters, with no space, quote or backslash';

export const defaultSubject = (key: string): string => `key:${hashOf('purser/subject/1', key).slice(0, 16)}`;

/** The default subject of release 0.1.0, which its rows still hold. */
export const formerSubject = (key: string): string => `key:${key.slice(0, 8)}`;

/** Such a subject would show part of a key, and make its owner a second voter. */
function refuseFormerSubjects(setting: string, owners: Omit<OwnerKey, 'key'>[], ownerKeys: OwnerKey[]): void {
  for (const [index, { ownerId, subject }] of owners.entries()) {
    const shown = ownerKeys.find(
      (entry) => entry.ownerId === ownerId && formerSubject(entry.key) === subject,
    );
    if (!shown) continue;
    const present = shown.subject === subject ? defaultSubject(shown.key) : shown.subject;
    throw new SettingError(
      setting,
      `entry ${index + 1} has the start of a key as its subject. Write ${present}`,
    );
  }
}

function parseOwnerKey(entry: string, index: number): OwnerKey {
  const [key = '', ownerId = '', ...rest] = entry.split(':').map((part) => part.trim());
  const subject = rest.length > 0 ? rest.join(':') : defaultSubject(key);
  const refuse = (problem: string): never => {
    throw new SettingError('API_KEYS', `entry ${index + 1} ${problem}. The form is key:ownerId[:subject],…`);
  };
  if (!KEY.test(key)) refuse(`needs a key of ${KEY_FORM}`);
  if (!ID_PATTERN.test(ownerId) || holdsSecret(ownerId))
    refuse('needs an owner id of letters, digits, "_" and "-"');
  if (subject === '' || subject.length > MAX_LENGTH.subject || holdsSecret(subject))
    refuse('has an empty, overlong or secret subject');
  // A second entry behind the wrong separator would put its key into this subject, and so into the log.
  if (/[;\p{Cc}]|\S{24,}:/u.test(subject)) refuse('seems to run into the next: separate entries with commas');
  return { key, ownerId, subject };
}

function parseOperatorKey(entry: string, index: number): string {
  if (KEY.test(entry.trim())) return entry.trim();
  throw new SettingError('OPERATOR_KEY', `entry ${index + 1} must be ${KEY_FORM}. The form is key,…`);
}

export function readAccessSettings(env: Environment): AccessSettings {
  const ownerKeys = readSetting(env, 'API_KEYS', z.string().optional())?.split(',').map(parseOwnerKey) ?? [];
  const operatorKeys =
    readSetting(env, 'OPERATOR_KEY', z.string().optional())?.split(',').map(parseOperatorKey) ?? [];
  const keys = new Set(ownerKeys.map(({ key }) => key));
  if (keys.size < ownerKeys.length) throw new SettingError('API_KEYS', 'holds one key twice');
  if (operatorKeys.some((key) => keys.has(key)))
    throw new SettingError('OPERATOR_KEY', 'must not also be in API_KEYS');

  const signIn = readSignInSettings(env);
  refuseFormerSubjects('API_KEYS', ownerKeys, ownerKeys);
  refuseFormerSubjects('OIDC_OWNERS', signIn.oidcOwners, ownerKeys);
  refuseFormerSubjects('WALLET_OWNERS', signIn.walletOwners, ownerKeys);
  // Whoever names an owner, or a provider, expects strangers to be kept out.
  const development = ownerKeys.length + signIn.walletOwners.length === 0 && !signIn.oidc;
  if (
    development &&
    (env.AWS_LAMBDA_FUNCTION_NAME || env.STELLAR_NETWORK?.trim().toLowerCase() === 'pubnet')
  ) {
    throw new SettingError('API_KEYS', 'must be set: development mode does not run on Lambda or on pubnet');
  }
  return {
    ...signIn,
    ownerKeys,
    operatorKeys,
    devOwnerId: development ? readSetting(env, 'DEV_OWNER_ID', idSchema.default('operator')) : null,
    rateLimitPerMinute: readSetting(env, 'RATE_LIMIT_PER_MINUTE', wholeNumber(0, 100_000_000).default(6000)),
  };
}
