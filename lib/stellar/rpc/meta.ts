import { StrKey, xdr } from '@stellar/stellar-sdk/base';
import { XLM } from '../../core/asset.ts';
import type { RawChange } from '../account-part.ts';
import { decodeExactly, decodeKnown, offsetsOf } from '../decode.ts';
import { addressOf, assetName, type EnvelopeSummary } from '../envelope.ts';

/** An entry's state before a change counts against its state after, and a removed entry has none after. */
function amountOf(change: xdr.LedgerEntryChange, address: string): Omit<RawChange, 'operation'> | null {
  if (change.type === 'ledgerEntryRemoved' || change.type === 'ledgerEntryRestored') return null;
  const { data } = change.value;
  if (data.type !== 'account' && data.type !== 'trustline') return null;
  const asset = data.type === 'account' ? XLM : assetName(data.value.asset);
  if (asset === null || addressOf(data.value.accountId.ed25519) !== address) return null;
  return { asset, amount: change.type === 'ledgerEntryState' ? -data.value.balance : data.value.balance };
}

const { LedgerEntryChangeType: Change, LedgerEntryType: Entry, ScValType } = xdr;
const TEXTS = [ScValType.scvBytes.value, ScValType.scvString.value];
/** An asset's length, by its type. */
const ASSET_BYTES = [0, 44, 52];

/** Whether a contract's bytes or string may cover this offset. */
function isQuoted(bytes: Buffer, offset: number): boolean {
  for (let at = 0; at + 8 <= offset; at += 4) {
    const end = at + 8 + bytes.readUInt32BE(at + 4);
    if (TEXTS.includes(bytes.readInt32BE(at)) && offset + 32 <= end && end <= bytes.length) return true;
  }
  return false;
}

/** The asset of the account or trustline entry, or key, whose account's key is at `at`, and where its balance is. */
function holdingAt(bytes: Buffer, at: number): { asset: string; balanceAt: number } | null {
  const type = bytes.readInt32BE(at - 8);
  if (type === Entry.account.value) return { asset: XLM, balanceAt: at + 32 };
  if (type !== Entry.trustline.value) return null;
  const balanceAt = at + 32 + (ASSET_BYTES[bytes.readInt32BE(at + 32)] ?? 0);
  const line = decodeExactly(xdr.TrustLineAsset, bytes.toString('base64', at + 32, balanceAt));
  const asset = line && assetName(line);
  return asset ? { asset, balanceAt } : null;
}

/**
 * For metadata that cannot be decoded: finds the account's entries by its key, and reads only their starts,
 * which no protocol has changed. Null if it finds none, or one that a contract may have forged.
 */
function searchChanges(
  { resultMetaXdr, ledger }: AppliedMeta,
  operations: EnvelopeSummary['operations'],
  address: string,
): RawChange[] | null {
  // With room to read beyond an entry at the very end.
  const bytes = Buffer.concat([Buffer.from(resultMetaXdr, 'base64'), Buffer.alloc(64)]);
  const isCall = operations.some(({ body }) => body.type === 'invokeHostFunction');
  const operation = operations.length === 1 ? 0 : -1;
  const before = new Map<string, bigint>();
  const changes: RawChange[] = [];
  for (const at of offsetsOf(bytes, StrKey.decodeEd25519PublicKey(address))) {
    const holding = at >= 16 && bytes.readInt32BE(at - 4) === 0 && holdingAt(bytes, at);
    if (!holding) continue;
    const { asset, balanceAt } = holding;
    // An entry follows its change's type and the ledger that last modified it. A removed key follows the type.
    const [type, modified] = [bytes.readInt32BE(at - 16), bytes.readInt32BE(at - 12)];
    const isState = type === Change.ledgerEntryState.value;
    const isNew = type === Change.ledgerEntryCreated.value && modified === ledger;
    const isUpdate = type === Change.ledgerEntryUpdated.value && modified === ledger && before.has(asset);
    const isRemoval = !isCall && modified === Change.ledgerEntryRemoved.value && before.has(asset);
    if (!isState && !isNew && !isUpdate && !isRemoval) continue;
    if (isCall && isQuoted(bytes, at)) return null;
    const balance = isRemoval && !isUpdate ? 0n : bytes.readBigInt64BE(balanceAt);
    if (isState && !isRemoval) before.set(asset, balance);
    else {
      changes.push({ operation, asset, amount: balance - (before.get(asset) ?? 0n) });
      before.delete(asset);
    }
  }
  return changes.length > 0 ? changes : null;
}

interface AppliedMeta {
  resultMetaXdr: string;
  ledger: number;
}

/** The operations' changes alone: fees and their refunds are in other parts of the metadata. Null if unknown. */
export function changesInMeta(
  transaction: AppliedMeta,
  envelope: EnvelopeSummary | null,
  address: string,
): RawChange[] | null {
  const decoded = decodeKnown(xdr.TransactionMeta, transaction.resultMetaXdr);
  if (!decoded || decoded.stoppedAt) return searchChanges(transaction, envelope?.operations ?? [], address);
  const meta = decoded.value;
  const operations = meta.type === 'operations' ? meta.operations : meta.value.operations;
  return operations.flatMap(({ changes }, operation) =>
    changes.flatMap((change) => {
      const amount = amountOf(change, address);
      return amount ? { operation, ...amount } : [];
    }),
  );
}
