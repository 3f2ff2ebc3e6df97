import { createPublicKey } from 'node:crypto';
import * as z from 'zod';
import { isAccountId } from '../../core/address.ts';
import { amountOrZeroSchema, parseAmount, toStroops } from '../../core/amount.ts';
import type { PinnedApprovers } from '../../kinds/approval.ts';
import { onNetwork, parseAsset } from '../../core/asset.ts';
import { PASSPHRASES } from '../../core/networks.ts';
import type { SignerCeilings } from '../../signer/signer.ts';
import { readNetworkName } from './network.ts';
import { type Environment, httpUrl, readSetting, SettingError, wholeNumber } from './read.ts';

const PASSKEY = 'passkey:';

const pairs = (text: string): string[][] =>
  text.split(',').map((pair) => pair.split('=').map((part) => part.trim()));

const amountsSchema = z.string().transform((text, context) => {
  const amounts = new Map<string, bigint>();
  for (const [name = '', value = '', ...rest] of pairs(text)) {
    const asset = parseAsset(name);
    const amount = parseAmount(value);
    if (asset !== null && amount !== null && rest.length === 0 && !amounts.has(asset))
      amounts.set(asset, amount);
    else context.addIssue('must be ASSET=amount,… with each asset once, such as XLM=1000');
  }
  return amounts;
});

const readAmounts = (env: Environment, name: string): Map<string, bigint> | undefined =>
  onNetwork(PASSPHRASES[readNetworkName(env)], () => readSetting(env, name, amountsSchema.optional()));

function isPasskey(pin: string): boolean {
  try {
    const spki = pin.slice(PASSKEY.length);
    const key = createPublicKey({ key: Buffer.from(spki, 'base64url'), format: 'der', type: 'spki' });
    return (
      pin.startsWith(PASSKEY) && key.export({ format: 'der', type: 'spki' }).toString('base64url') === spki
    );
  } catch {
    return false;
  }
}

const peopleSchema = z.string().transform((text, context) => {
  const people = new Map<string, string>();
  for (const [person = '', pin = '', ...rest] of pairs(text)) {
    if (person !== '' && rest.length === 0 && !people.has(pin) && (isAccountId(pin) || isPasskey(pin)))
      people.set(pin, person);
    else context.addIssue('must be name=G…,name=passkey:…,… with each key once');
  }
  return people;
});

export function readPinnedApprovers(env: Environment): PinnedApprovers | null {
  const people = readSetting(env, 'APPROVER_KEYS', peopleSchema.optional());
  const from = readAmounts(env, 'SIGNED_APPROVAL_FROM');
  if (!people && !from) return null;
  if (!people) throw new SettingError('APPROVER_KEYS', 'must be set together with SIGNED_APPROVAL_FROM');
  if (!from) throw new SettingError('SIGNED_APPROVAL_FROM', 'must be set together with APPROVER_KEYS');

  const publicUrl = readSetting(env, 'PUBLIC_URL', httpUrl.optional());
  if (!publicUrl && [...people.keys()].some((pin) => pin.startsWith(PASSKEY))) {
    throw new SettingError('PUBLIC_URL', 'must be set when APPROVER_KEYS pins a passkey');
  }
  const quorum = readSetting(
    env,
    'APPROVER_QUORUM',
    wholeNumber(1, Math.min(new Set(people.values()).size, 10)).default(1),
  );
  return { people, quorum, from, origin: publicUrl && new URL(publicUrl).origin };
}

export function readAmountCeilings(
  env: Environment,
): Pick<SignerCeilings, 'maxAmounts' | 'dailyAmounts' | 'dailyFees' | 'dailyReserves'> {
  return {
    maxAmounts: readAmounts(env, 'SIGNER_MAX_AMOUNTS') ?? null,
    dailyAmounts: readAmounts(env, 'SIGNER_DAILY_AMOUNTS') ?? null,
    dailyFees:
      readSetting(env, 'SIGNER_DAILY_FEES', amountOrZeroSchema.transform(toStroops).optional()) ?? null,
    dailyReserves: BigInt(readSetting(env, 'SIGNER_DAILY_RESERVES', wholeNumber(0, 1_000_000).default(1000))),
  };
}
