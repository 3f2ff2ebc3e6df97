import { Account, Memo, Operation, TransactionBuilder, type xdr } from '@stellar/stellar-sdk/base';
import { splitAddress } from '../../core/address.ts';
import { formatAmount } from '../../core/amount.ts';
import type { Memo as IntentMemo } from '../../core/memo.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import { toAsset } from '../../kinds/xdr/assets.ts';
import { changeOfKeys } from '../../kinds/xdr/change-of-keys.ts';
import { sourceEntry } from '../../kinds/xdr/authorisation.ts';
import { upkeepOperation } from '../../stellar/soroban/lifetimes.ts';
import { toHostFunction } from '../../kinds/xdr/values.ts';
import type { Snapshot } from './snapshot.ts';

// Gate 4. Pure.

/** To empty each trustline and remove it, and then to merge what is left. */
function closing(
  { destination, assets }: Extract<AgentIntent, { type: 'close' }>,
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

/** Each names the agent as its source, so that any lane can carry it. */
export function operationsFor(intent: AgentIntent, source: string, snapshot: Snapshot): xdr.Operation[] {
  const { contract, accounts } = snapshot;
  if (contract?.call) {
    const auth = contract.authorises.map(sourceEntry);
    return [Operation.invokeHostFunction({ source, func: toHostFunction(contract.call), auth })];
  }
  switch (intent.type) {
    case 'close':
      return closing(intent, source, snapshot);
    case 'recovery_signer':
      return changeOfKeys(source, intent);
    case 'upkeep':
      return [upkeepOperation(intent, source)];
    case 'trustline':
      return [Operation.changeTrust({ source, asset: toAsset(intent.asset), limit: intent.limit })];
    case 'payment':
    case 'withdrawal': {
      const { destination, amount } = intent;
      return 'createAccount' in intent &&
        intent.createAccount &&
        !accounts.has(splitAddress(destination).account)
        ? [Operation.createAccount({ source, destination, startingBalance: amount })]
        : [Operation.payment({ source, destination, asset: toAsset(intent.asset), amount })];
    }
    default:
      throw new TypeError(`A ${intent.type} intent has no classic operation.`);
  }
}

export interface EnvelopePlan {
  networkPassphrase: string;
  intent: AgentIntent;
  intentHash: string;
  operations: xdr.Operation[];
  contract: Snapshot['contract'];
  source: string;
  sourceSequence: bigint;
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
  const given = intent.type === 'payment' ? intent.memo : undefined;
  const builder = new TransactionBuilder(new Account(plan.source, plan.sourceSequence.toString()), {
    networkPassphrase,
    fee: plan.bid.toString(),
    timebounds: { minTime, maxTime },
    memo: contract ? Memo.none() : toMemo(given ?? { type: 'hash', value: plan.intentHash }),
    sorobanData: contract?.run.ok ? contract.run.data : undefined,
  });
  for (const operation of plan.operations) builder.addOperation(operation);
  const transaction = builder.build();
  return {
    xdr: transaction.toXdr(),
    hash: Buffer.from(transaction.hash()).toString('hex'),
    fee: BigInt(transaction.fee),
  };
}
