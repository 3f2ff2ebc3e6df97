import * as z from 'zod';
import { tryReadEnvelope } from '../envelope.ts';
import type { Network } from '../network.ts';
import { callOf } from '../soroban/call.ts';
import type { SimulationOptions } from '../soroban/runtime.ts';
import type { Simulation } from '../soroban/outcomes.ts';
import { method } from './method.ts';

const params = {
  transaction: z.string(),
  resourceConfig: z.object({ instructionLeeway: z.uint32().optional() }).nullish(),
  authMode: z.string().nullish(),
  useUpgradedAuth: z.boolean().nullish(),
};

/** Like RPC, looks at neither the signatures, the sequence number nor the fee. */
async function simulate(network: Network, text: string, options: SimulationOptions): Promise<Simulation> {
  const body = tryReadEnvelope(text, network.settings.passphrase)?.inner.body;
  if (!body) return { error: 'the transaction is not a base64 TransactionEnvelope' };
  if (body.operations.length !== 1) return { error: 'a simulated transaction has exactly one operation' };
  const call = callOf(body);
  if (!call) return network.simulateLifetimes(body) ?? { error: 'only Soroban operations can be simulated' };
  if (body.memo.type !== 'memoNone') return { error: 'a Soroban transaction takes no memo' };
  return network.simulate(call, options);
}

const unlessEmpty = <Item>(list: Item[] | undefined): Item[] | undefined => (list?.length ? list : undefined);

export const simulateTransaction = method(params, async (network, request) => {
  const latestLedger = network.history.latest.sequence;
  const simulation = await simulate(network, request.transaction, {
    authMode: request.authMode || undefined,
    useUpgradedAuth: request.useUpgradedAuth ?? undefined,
    instructionLeeway: request.resourceConfig?.instructionLeeway,
  });
  const { error, transactionData, minResourceFee, results } = simulation;
  const [events, stateChanges] = [unlessEmpty(simulation.events), unlessEmpty(simulation.stateChanges)];
  return { error, transactionData, events, minResourceFee, results, stateChanges, latestLedger };
});
