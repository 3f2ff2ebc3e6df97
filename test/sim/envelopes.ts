import { Transaction } from '@stellar/stellar-sdk/base';
import { LRUCache } from 'lru-cache';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/sandbox.ts';

const decoded = new LRUCache<string, Transaction>({
  max: 100,
  memoMethod: (xdr) => new Transaction(xdr, SANDBOX_PASSPHRASE),
});

export const decode = (envelopeXdr: string) => decoded.memo(envelopeXdr);
