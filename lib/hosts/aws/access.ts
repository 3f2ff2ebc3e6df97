import { readAccessSettings } from '../settings/access.ts';
import { type Environment, SettingError } from '../settings/read.ts';
import type { AccessSettings } from '../../identity/settings.ts';
import { type ReadSecret, withSecretSettings } from './secrets.ts';
import { required } from './settings.ts';

/**
 * The owners' secret maps `ownerId` or `ownerId:subject` to a key. Without one the API does not start.
 * While a key is rotated a value is "OLD,NEW", in the operator's secret too.
 */
export async function readAccess(env: Environment, readSecret: ReadSecret): Promise<AccessSettings> {
  const [owners, { operator }, settings] = await Promise.all([
    readSecret(required(env, 'OWNER_KEYS_SECRET_ID')),
    readSecret(required(env, 'OPERATOR_KEY_SECRET_ID')),
    withSecretSettings(env, readSecret, 'OIDC_SECRET_ID', ['OIDC_CLIENT_SECRET']),
  ]);
  const entries = Object.entries(owners);
  if (entries.length === 0 || entries.some(([owner, key]) => owner.includes(',') || key.includes(':'))) {
    throw new SettingError(
      'OWNER_KEYS_SECRET_ID',
      'the secret must be {"OWNER": "KEY", …}, with no ":" in a key',
    );
  }
  if (!operator) throw new SettingError('OPERATOR_KEY_SECRET_ID', 'the secret must be {"operator": "KEY"}');
  // A subject that came from the key would make its successor a second voter.
  const withSubject = (owner: string): string => (owner.includes(':') ? owner : `${owner}:${owner}`);
  const API_KEYS = entries
    .flatMap(([owner, keys]) => keys.split(',').map((key) => `${key}:${withSubject(owner)}`))
    .join(',');
  return readAccessSettings({ ...settings, API_KEYS, OPERATOR_KEY: operator });
}
