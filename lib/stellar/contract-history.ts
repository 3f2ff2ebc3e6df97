import { isContract } from '../core/address.ts';
import { type Ledger, LedgerUnavailableError } from './ledger.ts';

/** Horizon keeps no history of a contract, so that comes from RPC. Either may be down alone. */
export function withContractHistory(horizon: Ledger, rpc: Ledger): Ledger {
  const history: Ledger['history'] = async (spans, enough) => {
    const reads = await Promise.allSettled(
      [horizon, rpc].flatMap((server) => {
        const own = spans.filter(({ address }) => isContract(address) === (server === rpc));
        return own.length > 0 ? server.history(own, enough) : [];
      }),
    );
    const histories = reads.flatMap((read) => (read.status === 'fulfilled' ? read.value : []));
    for (const read of reads) {
      if (read.status === 'fulfilled') continue;
      if (histories.length === 0 || !(read.reason instanceof LedgerUnavailableError)) throw read.reason;
    }
    return histories;
  };
  return { ...horizon, history };
}
