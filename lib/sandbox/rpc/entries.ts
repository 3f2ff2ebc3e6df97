import { xdr } from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import { entryDataXdr, entryExtXdr, stateKeyOf } from '../entry-xdr.ts';
import { isTemporary, lifetimeOf } from '../soroban/storage.ts';
import { INVALID_PARAMS, method, RpcError } from './method.ts';
import { settingAt } from './settings.ts';

const MAX_KEYS = 200;

function decodeKey(key: string, index: number): xdr.LedgerKey {
  try {
    return xdr.LedgerKey.fromXdr(key, 'base64');
  } catch {
    throw new RpcError(INVALID_PARAMS, `cannot unmarshal key value ${key} at index ${index}`);
  }
}

export const getLedgerEntries = method({ keys: z.array(z.string()) }, ({ state, history }, { keys }) => {
  if (keys.length > MAX_KEYS) {
    throw new RpcError(INVALID_PARAMS, `key count (${keys.length}) exceeds maximum supported (${MAX_KEYS})`);
  }
  const extXdr = xdr.LedgerEntryExt.v0().toXdr('base64');
  const latestLedger = history.latest.sequence;
  const entries = [...new Set(keys)].flatMap((key) => {
    const ledgerKey = decodeKey(key, keys.indexOf(key));
    if (ledgerKey.type === 'ttl') {
      throw new RpcError(
        INVALID_PARAMS,
        'a TTL entry cannot be asked for: see its entry’s liveUntilLedgerSeq',
      );
    }
    const setting = settingAt(ledgerKey);
    if (setting) return { key, xdr: setting.toXdr('base64'), lastModifiedLedgerSeq: 1, extXdr };
    const entry = state.get(stateKeyOf(ledgerKey) ?? '');
    if (!entry) return [];
    const found = {
      key,
      xdr: entryDataXdr(entry).toXdr('base64'),
      lastModifiedLedgerSeq: entry.modified,
      extXdr: entryExtXdr(entry).toXdr('base64'),
    };
    if (entry.kind !== 'contract') return found;
    const { liveUntil } = lifetimeOf(state, entry);
    if (liveUntil >= latestLedger) return { ...found, liveUntilLedgerSeq: liveUntil };
    // RPC does not know when an entry was archived, and gives zero.
    return isTemporary(ledgerKey) ? [] : { ...found, liveUntilLedgerSeq: 0 };
  });
  return { entries, latestLedger };
});
