import { Operation, SorobanDataBuilder, xdr } from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import type { PayRent } from '../../kinds/plan.ts';
import { integer } from '../endpoint.ts';
import type { Rpc } from '../rpc/json-rpc.ts';
import type { ContractRun } from './contract-run.ts';
import { unsigned } from './transaction.ts';

type Upkeep = Pick<PayRent, 'entries' | 'extendTo'>;

export interface Lifetimes {
  /** For up to 200 base64 keys: the ledgers that each has left, negative once archived. Absent if there is none. */
  ledgersLeft(keys: string[]): Promise<{ asOf: number; left: ReadonlyMap<string, number> }>;
  simulateUpkeep(upkeep: Upkeep, source: string): Promise<ContractRun>;
}

const entriesResult = z.object({
  latestLedger: integer,
  entries: z.array(z.object({ key: z.string(), liveUntilLedgerSeq: integer })).nullish(),
});

const simulationResult = z.union([
  z.object({ latestLedger: integer, error: z.string().min(1) }),
  z.object({ latestLedger: integer, transactionData: z.base64() }),
]);

export const upkeepOperation = ({ extendTo }: Upkeep, source: string): xdr.Operation =>
  extendTo === undefined
    ? Operation.restoreFootprint({ source })
    : Operation.extendFootprintTtl({ source, extendTo });

function unsignedUpkeep(upkeep: Upkeep, source: string): string {
  const keys = upkeep.entries.map((key) => xdr.LedgerKey.fromXdr(key, 'base64'));
  const data = new SorobanDataBuilder();
  const footprint = upkeep.extendTo === undefined ? data.setReadWrite(keys) : data.setReadOnly(keys);
  return unsigned(upkeepOperation(upkeep, source), source, footprint.build());
}

export function rpcLifetimes(rpc: Rpc): Lifetimes {
  return {
    async ledgersLeft(keys) {
      const { latestLedger: asOf, entries } = await rpc.call('getLedgerEntries', { keys }, entriesResult);
      // A transaction lands in the next ledger at the earliest.
      return {
        asOf,
        left: new Map(entries?.map(({ key, liveUntilLedgerSeq }) => [key, liveUntilLedgerSeq - asOf - 1])),
      };
    },

    async simulateUpkeep(upkeep, source) {
      const params = { transaction: unsignedUpkeep(upkeep, source) };
      const run = await rpc.call('simulateTransaction', params, simulationResult);
      const ledger = run.latestLedger;
      if ('error' in run) return { ledger, ok: false, error: 'RPC could not price the rent.' };
      const data = xdr.SorobanTransactionData.fromXdr(run.transactionData, 'base64');
      return { ledger, ok: true, auth: [], data, result: xdr.ScVal.scvVoid() };
    },
  };
}
