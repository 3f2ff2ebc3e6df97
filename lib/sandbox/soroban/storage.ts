import { xdr } from '@stellar/stellar-sdk/base';
import { keyOf, lifetimeKey } from '../entries.ts';
import type { ContractEntry, Lifetime } from '../entries.ts';
import { readHolder } from '../entry-reader.ts';
import { entryXdr, keyHashOf, stateKeyOf } from '../entry-xdr.ts';
import type { Draft, View } from '../state.ts';
import type { Stored } from './host.ts';

/** One of the host's changes to the ledger. A null `entry` is a deletion. */
export interface HostChange {
  key: string;
  entry: string | null;
  liveUntilLedger: number | null;
}

export const lifetimeOf = (view: View, entry: ContractEntry): Lifetime =>
  view.get(lifetimeKey(entry.keyHash)) as Lifetime;

export const isTemporary = (key: xdr.LedgerKey): boolean =>
  key.type === 'contractData' && key.value.durability.name === 'temporary';

/** Expired entries too: the host must tell an archived entry from one that never was. */
export function storedAt(view: View, key: xdr.LedgerKey): Stored | undefined {
  const entry = view.get(stateKeyOf(key) ?? '');
  if (!entry) return undefined;
  const liveUntilLedger = entry.kind === 'contract' ? lifetimeOf(view, entry).liveUntil : undefined;
  return { entry: entryXdr(entry).toXdr('base64'), liveUntilLedger };
}

export function contractEntry(
  key: xdr.LedgerKey,
  data: xdr.LedgerEntryData,
  modified: number,
): ContractEntry {
  const keyHash = keyHashOf(key);
  return { kind: 'contract', keyHash, key: key.toXdr('base64'), data: data.toXdr('base64'), modified };
}

/** Writes a change, and returns the state keys of whatever that brought back from the archive. */
export function store(draft: Draft, change: HostChange, writable: ReadonlySet<string>): string[] {
  const { sequence } = draft.moment;
  const key = xdr.LedgerKey.fromXdr(change.key, 'base64');
  const before = draft.get(stateKeyOf(key) ?? '');
  const lifetime = before?.kind === 'contract' ? lifetimeOf(draft, before) : undefined;
  const data = change.entry ? xdr.LedgerEntry.fromXdr(change.entry, 'base64').data : undefined;
  if (!data) {
    for (const entry of [before, lifetime]) if (entry) draft.remove(entry);
  } else if (data.type === 'account' || data.type === 'trustline') {
    draft.put({
      ...readHolder(data, sequence),
      sponsor: before && 'owner' in before ? before.sponsor : undefined,
    });
  } else {
    const entry = contractEntry(key, data, sequence);
    // An entry that was only read comes back when its lifetime was extended.
    if (writable.has(change.key)) draft.put(entry);
    const liveUntil = change.liveUntilLedger ?? 0;
    if (liveUntil !== lifetime?.liveUntil) {
      draft.put({ kind: 'lifetime', keyHash: entry.keyHash, liveUntil, modified: sequence });
    }
  }
  const wasArchived = before && lifetime && lifetime.liveUntil < sequence && !isTemporary(key);
  return wasArchived ? [keyOf(before), keyOf(lifetime)] : [];
}
