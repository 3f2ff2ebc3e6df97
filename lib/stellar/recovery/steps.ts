import { Asset, Operation, StrKey, type xdr } from '@stellar/stellar-sdk/base';
import { formatAmount, least, STROOPS_PER_UNIT } from '../../core/amount.ts';
import { splitAsset, XLM } from '../../core/asset.ts';
import { MAX_OPERATIONS } from '../../kinds/pack.ts';
import type { LedgerAccount, Trustline } from '../ledger.ts';
import { spendableOf, spendableXlm } from '../spendable.ts';
import { rivalsOf } from './signers.ts';

// Each step is worked out from the ledger alone, and does no harm if it lands twice or late.

/** Stays in an account that cannot be merged yet, to pay for a later run. */
export const FEE_FLOAT = STROOPS_PER_UNIT / 10n;

export interface Step {
  kind: 'lock' | 'pay' | 'untrust' | 'merge';
  /** The same on each try at it. */
  name: string;
  operations: xdr.Operation[];
  /** What it did, once it has landed. */
  done: string;
}

export interface Destination {
  address: string;
  account: LedgerAccount;
  /** An exchange, which credits payments and may overlook a merge. */
  shared: boolean;
}

function removal(source: string, key: string): xdr.Operation {
  if (key === source) return Operation.setOptions({ source, masterWeight: 0 });
  if (key[0] === 'T')
    return Operation.setOptions({ source, signer: { preAuthTx: StrKey.decodePreAuthTx(key), weight: 0 } });
  if (key[0] === 'X')
    return Operation.setOptions({ source, signer: { sha256Hash: StrKey.decodeSha256Hash(key), weight: 0 } });
  const signer = key[0] === 'P' ? { ed25519SignedPayload: key } : { ed25519PublicKey: key };
  return Operation.setOptions({ source, signer: { ...signer, weight: 0 } });
}

/** Null once the key is the account's only signer. The master key is always switched off, whatever was read. */
export function lockStep(account: LedgerAccount, key: string): Step | null {
  const rivals = rivalsOf(account, key);
  if (rivals.length === 0) return null;
  const operations = [...new Set([account.address, ...rivals])].map((rival) =>
    removal(account.address, rival),
  );
  return { kind: 'lock', name: 'the lock', operations, done: `removed ${rivals.join(', ')} as a signer` };
}

function assetOf(asset: string): Asset {
  const { code, issuer } = splitAsset(asset);
  // The SDK's constructor would respell an issued "xlm", which is another asset.
  return issuer === null ? Asset.native() : Object.assign(new Asset(code, issuer), { code });
}

/** How much of a balance can go now, and why the rest cannot. */
export function movable(
  asset: string,
  line: Trustline,
  to: Destination,
): { amount: bigint; obstacle?: string } {
  const free = spendableOf(line);
  const theirs = to.account.trustlines.get(asset);
  const isIssuer = splitAsset(asset).issuer === to.account.address;
  if (!line.authorized) return { amount: 0n, obstacle: 'its issuer has frozen it' };
  if (!isIssuer && !theirs?.authorized)
    return { amount: 0n, obstacle: 'the destination has no authorised trustline for it' };
  const amount = theirs ? least(free, theirs.limit - theirs.balance - theirs.buyingLiabilities) : free;
  if (amount < free) return { amount, obstacle: 'the destination’s trustline is full' };
  return amount < line.balance ? { amount, obstacle: 'an open offer holds it' } : { amount };
}

/** Every step that could come next, in order. One asset goes at a time, so that a bad one holds up no other. */
export function sweepSteps(
  account: LedgerAccount,
  to: Destination,
  { baseReserve, merge }: { baseReserve: bigint; merge: boolean },
): Step[] {
  const { address: source, trustlines } = account;
  const destination = to.address;
  const pay = (asset: string, stroops: bigint): Step => ({
    kind: 'pay',
    name: `the payment of ${asset}`,
    operations: [
      Operation.payment({ source, destination, asset: assetOf(asset), amount: formatAmount(stroops) }),
    ],
    done: `sent ${formatAmount(stroops)} ${asset}`,
  });
  const steps = [...trustlines].flatMap(([asset, line]) => {
    const { amount } = movable(asset, line, to);
    return amount > 0n ? pay(asset, amount) : [];
  });

  const empty = [...trustlines]
    .filter(([, line]) => line.balance + line.buyingLiabilities === 0n)
    .slice(0, MAX_OPERATIONS);
  if (merge && empty.length > 0) {
    steps.push({
      kind: 'untrust',
      name: 'the removal of trustlines',
      operations: empty.map(([asset]) =>
        Operation.changeTrust({ source, asset: assetOf(asset), limit: '0' }),
      ),
      done: `removed ${empty.length} empty trustlines`,
    });
  }

  const spare = spendableXlm(account, baseReserve) - FEE_FLOAT;
  const xlm = spare > FEE_FLOAT ? [pay(XLM, spare)] : [];
  // The one entry of a locked account is the recovery key.
  if (!merge || account.subentries > 1 || account.sponsoring > 0) return [...steps, ...xlm];
  const merging: Step = {
    kind: 'merge',
    name: 'the merge',
    operations: [Operation.accountMerge({ source, destination })],
    done: `merged it, with ${formatAmount(account.balance)} XLM less the fee`,
  };
  return to.shared ? [...steps, ...xlm, merging] : [...steps, merging, ...xlm];
}
