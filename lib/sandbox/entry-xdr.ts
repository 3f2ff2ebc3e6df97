import { SignerKey, xdr } from '@stellar/stellar-sdk/base';
import { contractKey, dataKey, keyOf, offerKey, poolKey, trustlineKey } from './entries.ts';
import type { Account, Entry, Offer, Pool, Trustline } from './entries.ts';
import { poolParameters } from './market/pools.ts';
import { accountIdOf, addressOf, assetName, assetOf, sdkAsset, sha256, textOf } from './names.ts';
import type { Change } from './state.ts';

const liabilitiesOf = ({ buying, selling }: Account | Trustline): xdr.Liabilities =>
  new xdr.Liabilities({ buying, selling });

const trustLineAsset = ({ asset }: Trustline): xdr.TrustLineAsset => sdkAsset(asset).toTrustLineXdrObject();

/** An account gains its extensions when it first uses a sequence number. */
function accountExtension(account: Account): xdr.AccountEntryExt {
  const { sequenceLedger, sponsored, sponsoring, buying, selling } = account;
  if (!(sequenceLedger || sponsored || sponsoring || buying || selling)) return xdr.AccountEntryExt.v0();
  const v3 = new xdr.AccountEntryExtensionV3({
    ext: xdr.ExtensionPoint.v0(),
    seqLedger: sequenceLedger,
    seqTime: BigInt(account.sequenceTime),
  });
  const v2 = new xdr.AccountEntryExtensionV2({
    numSponsored: sponsored,
    numSponsoring: sponsoring,
    signerSponsoringIDs: account.signers.map(({ sponsor }) => (sponsor ? accountIdOf(sponsor) : null)),
    ext: sequenceLedger ? xdr.AccountEntryExtensionV2Ext.v3(v3) : xdr.AccountEntryExtensionV2Ext.v0(),
  });
  const ext = xdr.AccountEntryExtensionV1Ext.v2(v2);
  return xdr.AccountEntryExt.v1(
    new xdr.AccountEntryExtensionV1({ liabilities: liabilitiesOf(account), ext }),
  );
}

function accountXdr(account: Account): xdr.AccountEntry {
  const { low, medium, high } = account.thresholds;
  return new xdr.AccountEntry({
    accountId: accountIdOf(account.owner),
    balance: account.balance,
    seqNum: account.sequence,
    numSubEntries: account.subentries,
    inflationDest: account.inflationDestination ? accountIdOf(account.inflationDestination) : null,
    flags: account.flags,
    homeDomain: account.homeDomain,
    thresholds: new xdr.Thresholds(Uint8Array.of(account.masterWeight, low, medium, high)),
    signers: account.signers.map(
      ({ key, weight }) => new xdr.Signer({ key: SignerKey.decodeAddress(key), weight }),
    ),
    ext: accountExtension(account),
  });
}

function trustlineXdr(line: Trustline): xdr.TrustLineEntry {
  const { balance, limit, flags } = line;
  const v1 = new xdr.TrustLineEntryV1({
    liabilities: liabilitiesOf(line),
    ext: xdr.TrustLineEntryV1Ext.v0(),
  });
  const ext = line.buying || line.selling ? xdr.TrustLineEntryExt.v1(v1) : xdr.TrustLineEntryExt.v0();
  const accountId = accountIdOf(line.owner);
  return new xdr.TrustLineEntry({ accountId, asset: trustLineAsset(line), balance, limit, flags, ext });
}

export const offerXdr = ({ owner, offerId, sells, buys, amount, price, passive }: Offer): xdr.OfferEntry =>
  new xdr.OfferEntry({
    sellerId: accountIdOf(owner),
    offerId,
    selling: assetOf(sells),
    buying: assetOf(buys),
    amount,
    price: new xdr.Price(price),
    flags: Number(passive),
    ext: xdr.OfferEntryExt.v0(),
  });

function poolXdr(pool: Pool): xdr.LiquidityPoolEntry {
  const product = new xdr.LiquidityPoolEntryConstantProduct({
    params: poolParameters(pool),
    reserveA: pool.reserveA,
    reserveB: pool.reserveB,
    totalPoolShares: pool.shares,
    poolSharesTrustLineCount: BigInt(pool.holders),
  });
  const body = xdr.LiquidityPoolEntryBody.liquidityPoolConstantProduct(product);
  return new xdr.LiquidityPoolEntry({ liquidityPoolId: new xdr.PoolId(pool.poolId), body });
}

export function entryDataXdr(entry: Entry): xdr.LedgerEntryData {
  if (entry.kind === 'offer') return xdr.LedgerEntryData.offer(offerXdr(entry));
  if (entry.kind === 'pool') return xdr.LedgerEntryData.liquidityPool(poolXdr(entry));
  if (entry.kind === 'contract') return xdr.LedgerEntryData.fromXdr(entry.data, 'base64');
  if (entry.kind === 'lifetime') {
    const keyHash = new xdr.Hash(entry.keyHash);
    return xdr.LedgerEntryData.ttl(new xdr.TtlEntry({ keyHash, liveUntilLedgerSeq: entry.liveUntil }));
  }
  if (entry.kind === 'account') return xdr.LedgerEntryData.account(accountXdr(entry));
  if (entry.kind === 'trustline') return xdr.LedgerEntryData.trustline(trustlineXdr(entry));
  return xdr.LedgerEntryData.data(
    new xdr.DataEntry({
      accountId: accountIdOf(entry.owner),
      dataName: entry.name,
      dataValue: new xdr.DataValue(Buffer.from(entry.value, 'base64')),
      ext: xdr.DataEntryExt.v0(),
    }),
  );
}

function keyXdr(entry: Entry): xdr.LedgerKey {
  if (entry.kind === 'contract') return xdr.LedgerKey.fromXdr(entry.key, 'base64');
  if (entry.kind === 'lifetime')
    return xdr.LedgerKey.ttl(new xdr.LedgerKeyTtl({ keyHash: new xdr.Hash(entry.keyHash) }));
  if (entry.kind === 'pool')
    return xdr.LedgerKey.liquidityPool(
      new xdr.LedgerKeyLiquidityPool({ liquidityPoolId: new xdr.PoolId(entry.poolId) }),
    );
  const accountId = accountIdOf(entry.owner);
  if (entry.kind === 'offer')
    return xdr.LedgerKey.offer(new xdr.LedgerKeyOffer({ sellerId: accountId, offerId: entry.offerId }));
  if (entry.kind === 'account') return xdr.LedgerKey.account(new xdr.LedgerKeyAccount({ accountId }));
  return entry.kind === 'trustline'
    ? xdr.LedgerKey.trustline(new xdr.LedgerKeyTrustLine({ accountId, asset: trustLineAsset(entry) }))
    : xdr.LedgerKey.data(new xdr.LedgerKeyData({ accountId, dataName: entry.name }));
}

export const keyHashOf = (key: xdr.LedgerKey): string => sha256(key.toXdr()).toString('hex');

/** The state's key for a ledger key; undefined for a kind of entry that never exists here. */
export function stateKeyOf(key: xdr.LedgerKey): string | undefined {
  if (key.type === 'contractData' || key.type === 'contractCode') return contractKey(keyHashOf(key));
  if (key.type === 'account') return addressOf(key.value.accountId);
  if (key.type === 'data') return dataKey(addressOf(key.value.accountId), textOf(key.value.dataName));
  if (key.type === 'offer') return offerKey(addressOf(key.value.sellerId), key.value.offerId);
  if (key.type === 'liquidityPool') return poolKey(key.value.liquidityPoolId.toXdr('hex'));
  if (key.type !== 'trustline') return undefined;
  const asset = assetName(key.value.asset);
  return asset ? trustlineKey(addressOf(key.value.accountId), asset) : undefined;
}

export function entryExtXdr(entry: Entry): xdr.LedgerEntryExt {
  if (!('sponsor' in entry) || !entry.sponsor) return xdr.LedgerEntryExt.v0();
  const ext = xdr.LedgerEntryExtensionV1Ext.v0();
  return xdr.LedgerEntryExt.v1(
    new xdr.LedgerEntryExtensionV1({ sponsoringId: accountIdOf(entry.sponsor), ext }),
  );
}

export const entryXdr = (entry: Entry): xdr.LedgerEntry =>
  new xdr.LedgerEntry({
    lastModifiedLedgerSeq: entry.modified,
    data: entryDataXdr(entry),
    ext: entryExtXdr(entry),
  });

/** `restored` holds the state keys of entries that came back from the archive. */
export function changesXdr(changes: Change[], restored: string[] = []): xdr.LedgerEntryChange[] {
  const Kind = xdr.LedgerEntryChange;
  return changes.flatMap(({ before, after }): xdr.LedgerEntryChange[] => {
    if (!before) return after ? [Kind.ledgerEntryCreated(entryXdr(after))] : [];
    const outcome = after
      ? Kind.ledgerEntryUpdated(entryXdr(after))
      : Kind.ledgerEntryRemoved(keyXdr(before));
    if (!restored.includes(keyOf(before))) return [Kind.ledgerEntryState(entryXdr(before)), outcome];
    const onlyRestored =
      after && (after.kind === 'lifetime' || entryDataXdr(after).equals(entryDataXdr(before)));
    return onlyRestored
      ? [Kind.ledgerEntryRestored(entryXdr(after))]
      : [Kind.ledgerEntryRestored(entryXdr(before)), outcome];
  });
}
