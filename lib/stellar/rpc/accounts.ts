import { Asset, SignerKey, StrKey, xdr } from '@stellar/stellar-sdk/base';
import { splitAsset } from '../../core/asset.ts';
import type { AccountsView, Holding, LedgerAccount, Trustline } from '../ledger.ts';
import type { ReadEntries } from './entries.ts';

const AUTHORIZED_FLAG = 1;

export async function readAccounts(
  readEntries: ReadEntries,
  addresses: readonly string[],
  assets: readonly string[],
): Promise<AccountsView> {
  const issued = [...new Set(assets)].flatMap((name) => {
    const { code, issuer } = splitAsset(name);
    return issuer === null ? [] : [{ name, asset: new Asset(code, issuer).toTrustLineXdrObject() }];
  });
  const wanted = [...new Set(addresses)].map((address) => {
    const accountId = toAccountId(address);
    const memoRule = new xdr.LedgerKeyData({ accountId, dataName: 'config.memo_required' });
    const lines = issued.map(({ name, asset }) => ({
      name,
      key: xdr.LedgerKey.trustline(new xdr.LedgerKeyTrustLine({ accountId, asset })).toXdr('base64'),
    }));
    return {
      address,
      key: accountKey(address),
      memoKey: xdr.LedgerKey.data(memoRule).toXdr('base64'),
      lines,
    };
  });
  const { asOf, found, modified } = await readEntries(
    wanted.flatMap(({ key, memoKey, lines }) => [key, memoKey, ...lines.map((line) => line.key)]),
  );

  const accounts = new Map<string, LedgerAccount>();
  const changedAt = new Map<string, number>();
  for (const { address, key, memoKey, lines } of wanted) {
    const entry = found.get(key);
    if (entry?.type !== 'account') continue;
    const trustlines = new Map<string, Trustline>();
    for (const line of lines) {
      const held = found.get(line.key);
      if (held?.type === 'trustline') trustlines.set(line.name, toTrustline(held.trustLine));
    }
    const memoRule = found.get(memoKey);
    const memoRequired =
      memoRule?.type === 'data' && Buffer.from(memoRule.data.dataValue.toBytes()).toString() === '1';
    accounts.set(address, { ...toAccount(address, entry.account), memoRequired, trustlines });
    const subentries = [memoKey, ...lines.map((line) => line.key)].flatMap(
      (some) => modified.get(some) ?? [],
    );
    // Any other subentry may be a trustline, which changes without its account.
    const seenAll = subentries.length + entry.account.signers.length >= entry.account.numSubEntries;
    changedAt.set(address, seenAll ? Math.max(modified.get(key) ?? Infinity, ...subentries) : Infinity);
  }
  return { asOf, accounts, changedAt };
}

/** The ledger that took the account's sequence to `sequence`, if that is still its sequence. */
export async function ledgerOfSequence(
  readEntries: ReadEntries,
  address: string,
  sequence: bigint,
): Promise<number | null> {
  const key = accountKey(address);
  const entry = (await readEntries([key])).found.get(key);
  if (entry?.type !== 'account' || entry.account.seqNum !== sequence) return null;
  const ext = sponsorshipOf(entry.account)?.ext;
  return ext?.type === 'v3' ? ext.v3.seqLedger : null;
}

function toAccountId(address: string): xdr.PublicKey {
  return xdr.PublicKey.publicKeyTypeEd25519(StrKey.decodeEd25519PublicKey(address));
}

function accountKey(address: string): string {
  return xdr.LedgerKey.account(new xdr.LedgerKeyAccount({ accountId: toAccountId(address) })).toXdr('base64');
}

function sponsorshipOf({ ext }: xdr.AccountEntry): xdr.AccountEntryExtensionV2 | null {
  return ext.type === 'v1' && ext.v1.ext.type === 'v2' ? ext.v1.ext.v2 : null;
}

function toAccount(
  address: string,
  entry: xdr.AccountEntry,
): Omit<LedgerAccount, 'memoRequired' | 'trustlines'> {
  const [masterWeight = 0, low = 0, medium = 0, high = 0] = entry.thresholds.toBytes();
  const signers = new Map(entry.signers.map(({ key, weight }) => [SignerKey.encodeSignerKey(key), weight]));
  const sponsorship = sponsorshipOf(entry);
  return {
    ...toHolding(entry),
    address,
    sequence: entry.seqNum,
    subentries: entry.numSubEntries,
    sponsoring: sponsorship?.numSponsoring ?? 0,
    sponsored: sponsorship?.numSponsored ?? 0,
    thresholds: { low, medium, high },
    signers: signers.set(address, masterWeight),
  };
}

function toTrustline(entry: xdr.TrustLineEntry): Trustline {
  return { ...toHolding(entry), limit: entry.limit, authorized: (entry.flags & AUTHORIZED_FLAG) !== 0 };
}

function toHolding({ balance, ext }: xdr.AccountEntry | xdr.TrustLineEntry): Holding {
  const { buying, selling } = ext.type === 'v1' ? ext.v1.liabilities : { buying: 0n, selling: 0n };
  return { balance, buyingLiabilities: buying, sellingLiabilities: selling };
}
