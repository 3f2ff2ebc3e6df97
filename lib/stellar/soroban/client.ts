import { Address, xdr } from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import { UNSTORABLE_CHARACTER } from '../../core/patterns.ts';
import { decodeExactly, decodeKnown } from '../decode.ts';
import { type EndpointOptions, int64, integer } from '../endpoint.ts';
import { type FeeStats, LedgerUnavailableError } from '../ledger.ts';
import { rpcEntries } from '../rpc/entries.ts';
import { rpcLifetimes } from './lifetimes.ts';
import { INTERNAL_ERROR, openRpc } from '../rpc/json-rpc.ts';
import type { NonceState, Soroban } from './soroban.ts';
import { unsignedCall } from './transaction.ts';
import type { ContractRun } from './contract-run.ts';

const MAX_ERROR_LENGTH = 200;

const MISSING_HOST =
  'The sandbox cannot run contracts until its Soroban host is built. Install Rust, and run `cargo build` in contracts/.';

const simulationResult = z.union([
  z.object({ latestLedger: integer, error: z.string().min(1) }),
  z.object({
    latestLedger: integer,
    transactionData: z.string(),
    restorePreamble: z.unknown().optional(),
    results: z.tuple([z.object({ auth: z.array(z.string()).nullish(), xdr: z.string() })]),
  }),
]);

const versionResult = z.object({ captiveCoreVersion: z.string().optional() });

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
  const entries = rpcEntries(rpc);

  async function missingHost(): Promise<string | null> {
    try {
      const { captiveCoreVersion } = await rpc.call('getVersionInfo', undefined, versionResult);
      return captiveCoreVersion === 'purser-sandbox without purser-host' ? MISSING_HOST : null;
    } catch (error) {
      if (error instanceof LedgerUnavailableError) return null;
      throw error;
    }
  }

  return {
    missingHost,

    async simulate(call, source, auth): Promise<ContractRun> {
      const params = {
        transaction: unsignedCall(call, source, auth ?? []),
        // A call that asks for the agent's signature only further down must be seen, not fail unexplained.
        authMode: auth ? 'enforce' : 'record_allow_nonroot',
      };
      const run = await rpc.attempt('simulateTransaction', params, simulationResult, [INTERNAL_ERROR]);
      if (!run) {
        const missing = await missingHost();
        throw missing
          ? new LedgerUnavailableError(missing)
          : rpc.unavailable(`answered simulateTransaction with error ${INTERNAL_ERROR}`);
      }
      const ledger = run.latestLedger;
      if ('error' in run) {
        // RPC reports its own troubles, such as a full queue, in the same field as the call's.
        if (!run.error.includes('HostError'))
          throw rpc.unavailable(`could not simulate: ${summarise(run.error)}`);
        return { ledger, ok: false, error: summarise(run.error) };
      }
      if (run.restorePreamble)
        return { ledger, ok: false, error: 'It needs archived entries to be restored first.' };
      const [{ auth: recorded, xdr: returned }] = run.results;
      // These two go into what is signed, so every byte must be understood. What the call returns does not.
      const data = decodeExactly(xdr.SorobanTransactionData, run.transactionData);
      const given = (recorded ?? []).map((entry) => decodeExactly(xdr.SorobanAuthorizationEntry, entry));
      if (!data || !given.every((entry) => entry !== null))
        return {
          ledger,
          ok: false,
          error: 'It needs an address or a value of a kind that this build cannot sign.',
        };
      const result = decodeKnown(xdr.ScVal, returned);
      return {
        ledger,
        ok: true,
        auth: given,
        data,
        result: result && !result.stoppedAt ? result.value : xdr.ScVal.scvVoid(),
      };
    },

    async fees(): Promise<FeeStats> {
      return {
        goingRate: (await rpc.call('getFeeStats', undefined, feeStatsResult)).sorobanInclusionFee.p90,
      };
    },

    entries,
    ...rpcLifetimes(rpc),

    async nonce(address, nonce): Promise<NonceState> {
      const key = xdr.LedgerKey.contractData(
        new xdr.LedgerKeyContractData({
          contract: new Address(address).toScAddress(),
          key: xdr.ScVal.scvLedgerKeyNonce(new xdr.ScNonceKey({ nonce })),
          durability: xdr.ContractDataDurability.temporary,
        }),
      ).toXdr('base64');
      // Nonces that are asked for together share one request.
      const { asOf, modified } = await entries([key]);
      const [latestLedger, usedAt] = [asOf ?? 0, modified.get(key) ?? null];
      if (usedAt !== null && usedAt > latestLedger)
        throw rpc.unavailable('sent an entry from a ledger to come');
      return { asOf: latestLedger, usedAt };
    },
  };
}
