import { Account, Memo, Operation, TransactionBuilder, type xdr } from '@stellar/stellar-sdk/base';
import { splitAddress } from '../../core/address.ts';
import { formatAmount } from '../../core/amount.ts';
import type { Memo as IntentMemo } from '../../core/memo.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import { toAsset } from '../../kinds/xdr/assets.ts';
import { changeOfKeys } from '../../kinds/xdr/change-of-keys.ts';
import { fixedOperation } from '../../kinds/xdr/operations.ts';
import { sourceEntry } from '../../kinds/xdr/authorisation.ts';
import { upkeepOperation } from '../../stellar/soroban/lifetimes.ts';
import { toHostFunction } from '../../kinds/xdr/values.ts';
import type { ClassicOperation, Merge } from '../../kinds/plan.ts';
import { planOf } from '../../kinds/kinds.ts';
import type { Snapshot } from './snapshot.ts';
import { newAccount } from './debit.ts';
import { sandwichOf } from '../../kinds/partner.ts';
import { sandwichOperations } from '../../kinds/xdr/sponsorship.ts';

// Gate 4. Pure.

/** To empty each trustline and remove it, and then to merge what is left. */
function merging(
  { to: destination, assets }: Merge,
  source: string,
  { accounts }: Snapshot,
): xdr.Operation[] {
  const lines = [...(accounts.get(source)?.trustlines ?? [])].filter(([name]) => assets.includes(name));
  const emptying = lines.flatMap(([name, { balance }]) => {
    const asset = toAsset(name);
    const remove = Operation.changeTrust({ source, asset, limit: '0' });
    return balance > 0n
      ? [Operation.payment({ source, destination, asset, amount: formatAmount(balance) }), remove]
      : [remove];
  });
  return [...emptying, Operation.accountMerge({ source, destination })];
}

function classic(operation: ClassicOperation, source: string, snapshot: Snapshot): xdr.Operation[] {
  switch (operation.type) {
    case 'merge':
      return merging(operation, source, snapshot);
    case 'change_keys':
      return changeOfKeys(source, operation);
    case 'pay': {
      const { to: destination, asset, amount, mayCreate } = operation;
      return mayCreate && !snapshot.accounts.has(splitAddress(destination).account)
        ? [Operation.createAccount({ source, destination, startingBalance: amount })]
        : [Operation.payment({ source, destination, asset: toAsset(asset), amount })];
    }
    default:
      return [fixedOperation(operation, source)];
  }
}

/** Each names the agent as its source, so that any lane can carry it. */
export function operationsFor(intent: AgentIntent, source: string, snapshot: Snapshot): xdr.Operation[] {
  const { carrier } = planOf(intent);
  const { contract } = snapshot;
  const sandwich = sandwichOf(planOf(intent), source, snapshot.partner);
  if (sandwich) return sandwichOperations(sandwich, planOf(intent));
  if (carrier.type === 'classic')
    return carrier.operations.flatMap((each) => classic(each, source, snapshot));
  if (carrier.operation.type === 'pay_rent') return [upkeepOperation(carrier.operation, source)];
  if (!contract?.call) throw new TypeError('The snapshot leaves out the plan’s call.');
  const auth = contract.authorises.map(sourceEntry);
  return [Operation.invokeHostFunction({ source, func: toHostFunction(contract.call), auth })];
}

/** A pack's, in order. Of several rows that may create one account, the first does. */
export function operationsForAll(
  intents: readonly AgentIntent[],
  source: string,
  snapshot: Snapshot,
): xdr.Operation[] {
  const accounts = new Map(snapshot.accounts);
  return intents.flatMap((intent) => {
    const operations = operationsFor(intent, source, { ...snapshot, accounts });
    for (const each of planOf(intent).operations)
      if (each.type === 'pay' && each.mayCreate && !accounts.has(each.to))
        accounts.set(each.to, newAccount(each.to));
    return operations;
  });
}

export interface EnvelopePlan {
  networkPassphrase: string;
  intent: AgentIntent;
  /** The `packHash`, where others ride with it. */
  intentHash: string;
  operations: xdr.Operation[];
  contract: Snapshot['contract'];
  source: string;
  sourceSequence: bigint;
  bumpTo?: bigint | null;
  /** For each operation. */
  bid: bigint;
  minTime: number;
  maxTime: number;
}

export interface Built {
  xdr: string;
  hash: string;
  /** The bids, and any resource fee. */
  fee: bigint;
}

const toMemo = ({ type, value }: IntentMemo): Memo => Memo[type](value);

export function buildEnvelope(plan: EnvelopePlan): Built {
  const { networkPassphrase, intent, contract, minTime, maxTime } = plan;
  const given = planOf(intent).memo;
  const builder = new TransactionBuilder(new Account(plan.source, plan.sourceSequence.toString()), {
    networkPassphrase,
    fee: plan.bid.toString(),
    timebounds: { minTime, maxTime },
    memo: contract ? Memo.none() : toMemo(given ?? { type: 'hash', value: plan.intentHash }),
    sorobanData: contract?.run.ok ? contract.run.data : undefined,
  });
  for (const operation of plan.operations) builder.addOperation(operation);
  if (plan.bumpTo) builder.addOperation(Operation.bumpSequence({ bumpTo: String(plan.bumpTo) }));
  const transaction = builder.build();
  return {
    xdr: transaction.toXdr(),
    hash: Buffer.from(transaction.hash()).toString('hex'),
    fee: BigInt(transaction.fee),
  };
}
