import { xdr } from '@stellar/stellar-sdk/base';
import { keyOf } from '../../lib/sandbox/entries.ts';
import { stateKeyOf } from '../../lib/sandbox/entry-xdr.ts';
import { readHolder } from '../../lib/sandbox/entry-reader.ts';
import { addressOf, assetName } from '../../lib/sandbox/names.ts';

/** An XDR entry in the sandbox's form. */
export function readEntry({ data, ext, lastModifiedLedgerSeq: modified }) {
  const { type, value } = data;
  const sponsor = ext.value?.sponsoringId ? addressOf(ext.value.sponsoringId) : undefined;
  if (type === 'offer') {
    const { sellerId, offerId, selling, buying, amount, price, flags } = value;
    const sides = { sells: assetName(selling), buys: assetName(buying), price: { n: price.n, d: price.d } };
    return {
      kind: type,
      owner: addressOf(sellerId),
      offerId,
      ...sides,
      amount,
      passive: flags === 1,
      sponsor,
      modified,
    };
  }
  if (type !== 'liquidityPool') return { ...readHolder(data, modified), sponsor };
  const { params, reserveA, reserveB, totalPoolShares: shares, poolSharesTrustLineCount } = value.body.value;
  const pair = { assetA: assetName(params.assetA), assetB: assetName(params.assetB), reserveA, reserveB };
  const poolId = value.liquidityPoolId.toXdr('hex');
  return { kind: 'pool', poolId, ...pair, shares, holders: Number(poolSharesTrustLineCount), modified };
}

function readChanges(changes) {
  const [before, after] = [new Map(), new Map()];
  for (const { type, value } of changes) {
    if (type === 'ledgerEntryRemoved') {
      after.set(stateKeyOf(value), undefined);
      continue;
    }
    const entry = readEntry(value);
    if (type !== 'ledgerEntryState') after.set(keyOf(entry), entry);
    else if (!after.has(keyOf(entry))) before.set(keyOf(entry), entry);
  }
  return { before, after };
}

/** The entries that a real transaction changed, before and after, and those that its fee changed. */
export function realChanges({ result_meta_xdr, fee_meta_xdr }) {
  const meta = xdr.TransactionMeta.fromXdr(result_meta_xdr, 'base64').value;
  const changes = [
    ...(meta.txChangesBefore ?? meta.txChanges),
    ...meta.operations.flatMap((op) => op.changes),
  ];
  const feeChanges = fee_meta_xdr ? xdr.decodeArray(xdr.LedgerEntryChange, fee_meta_xdr, 'base64') : [];
  const events = meta.operations.map((op) => op.events ?? []);
  const created = changes.find(
    ({ type, value }) => type === 'ledgerEntryCreated' && value.data.type === 'offer',
  );
  const firstNewOffer = created?.value.data.value.offerId;
  return { ...readChanges(changes), events, firstNewOffer, fee: readChanges(feeChanges) };
}
