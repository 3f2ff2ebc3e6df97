import { Address, xdr } from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import { UNSTORABLE_CHARACTER } from '../../intent/patterns.ts';
import { type EndpointOptions, int64, integer } from '../endpoint.ts';
import type { FeeStats } from '../ledger.ts';
import { rpcEntries } from '../rpc/entries.ts';
import { openRpc } from '../rpc/json-rpc.ts';
import { rpcLifetimes } from './lifetimes.ts';
import type { ContractRun, NonceState, Soroban } from './soroban.ts';
import { unsignedCall } from './transaction.ts';

const MAX_ERROR_LENGTH = 200;

const decoded = <Value>(decode: (base64: string) => Value): z.ZodType<Value, string> =>
  z.string().transform((text, context) => {
    try {
      return decode(text);
    } catch {
      context.addIssue('cannot be decoded');
      return z.NEVER;
    }
  });

const simulationResult = z.union([
  z.object({ latestLedger: integer, error: z.string().min(1) }),
  z.object({
    latestLedger: integer,
    transactionData: decoded((text) => xdr.SorobanTransactionData.fromXdr(text, 'base64')),
    restorePreamble: z.unknown().optional(),
    results: z.tuple([
      z.object({
        auth: z.array(decoded((text) => xdr.SorobanAuthorizationEntry.fromXdr(text, 'base64'))).nullish(),
        xdr: decoded((text) => xdr.ScVal.fromXdr(text, 'base64')),
      }),
    ]),
  }),
]);

const entriesResult = z.object({
  latestLedger: integer,
  entries: z.array(z.object({ key: z.string(), lastModifiedLedgerSeq: integer })).nullable(),
});

const feeStatsResult = z.object({ sorobanInclusionFee: z.object({ p90: int64 }) });

/** The first line, and the contract's own code, which an authorisation's failure shows only further down. */
function summarise(error: string): string {
  const first = error.split('\n', 1).join('').slice(0, MAX_ERROR_LENGTH).split(UNSTORABLE_CHARACTER).join('');
  const code = /Error\(Contract, #\d{1,10}\)/.exec(error)?.[0];
  return code && !first.includes(code) ? `${first}: ${code}` : first;
}

/** Sends nothing until the first call. */
export function connectSoroban(url: string, options: EndpointOptions): Soroban {
  const rpc = openRpc(url, options);
  return {
    async simulate(call, source, auth): Promise<ContractRun> {
      const params = {
        transaction: unsignedCall(call, source, auth ?? []),
        // A call that asks for the agent's signature only further down must be seen, not fail unexplained.
        authMode: auth ? 'enforce' : 'record_allow_nonroot',
      };
      const run = await rpc.call('simulateTransaction', params, simulationResult);
      const ledger = run.latestLedger;
      if ('error' in run) {
        // RPC reports its own troubles, such as a full queue, in the same field as the call's.
        if (!run.error.includes('HostError'))
          throw rpc.unavailable(`could not simulate: ${summarise(run.error)}`);
        return { ledger, ok: false, error: summarise(run.error) };
      }
      if (run.restorePreamble)
        return { ledger, ok: false, error: 'It needs archived entries to be restored first.' };
      const [result] = run.results;
      return { ledger, ok: true, auth: result.auth ?? [], data: run.transactionData, result: result.xdr };
    },

    async fees(): Promise<FeeStats> {
      return {
        goingRate: (await rpc.call('getFeeStats', undefined, feeStatsResult)).sorobanInclusionFee.p90,
      };
    },

    entries: rpcEntries(rpc),
    ...rpcLifetimes(rpc),

    async nonce(address, nonce): Promise<NonceState> {
      const key = xdr.LedgerKey.contractData(
        new xdr.LedgerKeyContractData({
          contract: new Address(address).toScAddress(),
          key: xdr.ScVal.scvLedgerKeyNonce(new xdr.ScNonceKey({ nonce })),
          durability: xdr.ContractDataDurability.temporary,
        }),
      ).toXdr('base64');
      const { latestLedger, entries } = await rpc.call('getLedgerEntries', { keys: [key] }, entriesResult);
      if (entries?.some((entry) => entry.key !== key))
        throw rpc.unavailable('answered about other ledger entries');
      const usedAt = entries?.[0]?.lastModifiedLedgerSeq ?? null;
      if (usedAt !== null && usedAt > latestLedger)
        throw rpc.unavailable('sent an entry from a ledger to come');
      return { asOf: latestLedger, usedAt };
    },
  };
}
