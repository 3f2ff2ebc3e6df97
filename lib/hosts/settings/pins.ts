import * as z from 'zod';
import { accountIdSchema, contractIdSchema, isAccountId, isMuxed } from '../../core/address.ts';
import { amountOrZeroSchema, toStroops } from '../../core/amount.ts';
import { ID_PATTERN } from '../../core/patterns.ts';
import { OTHER_ACCOUNTS, type Pins } from '../../kinds/pins.ts';
import type { AccessSettings } from '../../identity/settings.ts';
import { type Environment, readSetting, SettingError } from './read.ts';

const NO_RECOVERY = 'none';

const isDestination = (text: string): boolean => isAccountId(text) || isMuxed(text);
const isOwnerId = (text: string): boolean => ID_PATTERN.test(text);

type Test = (text: string) => boolean;

const pairsSchema = (isName: Test, isValue: Test, form: string): z.ZodType<Map<string, string>, string> =>
  z.string().transform((text, context) => {
    const pairs = new Map<string, string>();
    for (const pair of text.split(',')) {
      const [name = '', value = '', ...rest] = pair.split('=').map((part) => part.trim());
      if (isName(name) && isValue(value) && rest.length === 0 && !pairs.has(name)) pairs.set(name, value);
      else context.addIssue(form);
    }
    return pairs;
  });

const treasuriesSchema = pairsSchema(
  isOwnerId,
  isDestination,
  'must be a G… or M… address, or ownerId=ADDRESS,… with each owner once',
);

const accountOwnersSchema = pairsSchema(
  (text) => text === OTHER_ACCOUNTS || isAccountId(text),
  isOwnerId,
  `must be G…=ownerId,… with each account once, and may end with ${OTHER_ACCOUNTS}=ownerId`,
);

export function readTreasury(env: Environment): Pins['treasury'] {
  const text = env.TREASURY_ADDRESS?.trim() ?? '';
  const byOwner = isDestination(text)
    ? undefined
    : readSetting(env, 'TREASURY_ADDRESS', treasuriesSchema.optional());
  const accountOwners = readSetting(env, 'ACCOUNT_OWNERS', accountOwnersSchema.optional()) ?? new Map();
  if ([...accountOwners.values()].some((ownerId) => !byOwner?.has(ownerId)))
    throw new SettingError('ACCOUNT_OWNERS', 'each owner needs an ownerId=ADDRESS entry in TREASURY_ADDRESS');
  return byOwner ? { byOwner, accountOwners } : text || null;
}

/** Every owner who can sign in. */
export function ownersIn({ ownerKeys, oidcOwners, walletOwners, devOwnerId }: AccessSettings): string[] {
  const named = [...ownerKeys, ...oidcOwners, ...walletOwners].map(({ ownerId }) => ownerId);
  return devOwnerId === null ? [...new Set(named)] : [devOwnerId];
}

/** Nothing says which of several owners a bare address belongs to, so it is nobody's treasury. */
export function forOwners<Config extends { pins: Pins }>(config: Config, access: AccessSettings): Config {
  if (typeof config.pins.treasury !== 'string' || ownersIn(access).length <= 1) return config;
  return { ...config, pins: { ...config.pins, treasury: { byOwner: new Map(), accountOwners: new Map() } } };
}

export function readPins(env: Environment): Pins {
  const declined = env.RECOVERY_ADDRESS?.trim().toLowerCase() === NO_RECOVERY;
  const recovery = declined
    ? null
    : (readSetting(env, 'RECOVERY_ADDRESS', accountIdSchema.optional()) ?? null);
  if (!recovery && !declined && env.STELLAR_NETWORK?.trim().toLowerCase() === 'pubnet') {
    const cure = `must be set on pubnet. Set it to "${NO_RECOVERY}" to accept that a lost key loses its funds`;
    throw new SettingError('RECOVERY_ADDRESS', cure);
  }
  return {
    treasury: readTreasury(env),
    recovery,
    ...(declined && { recoveryDeclined: true }),
    registry: readSetting(env, 'REGISTRY_CONTRACT_ID', contractIdSchema.optional()) ?? null,
  };
}

const resourceFeeSchema = amountOrZeroSchema
  .prefault('2')
  .transform(toStroops)
  .refine((stroops) => stroops <= 400n * 10n ** 7n, 'must be at most 400 XLM');

export const readMaxResourceFee = (env: Environment): bigint =>
  readSetting(env, 'MAX_RESOURCE_FEE', resourceFeeSchema);
