import { toStroops } from '../core/amount.ts';
import type { Memo } from '../core/memo.ts';
import { type AuthorisedCall, type Call, everyCall, type TokenMove } from './calls.ts';

// A plan is plain data. Only `xdr/` turns it into Stellar's bytes.

interface Sum {
  to: string;
  asset: string;
  amount: string;
  /** The policy's name for `to`. */
  payee?: string | undefined;
}

/** From the agent's own account. With `mayCreate`, it creates a destination that is missing. */
export type Pay = Sum & { type: 'pay'; mayCreate?: boolean | undefined };
/** Without a limit it is the maximum. */
export type Trust = { type: 'trust'; asset: string; limit?: string | undefined };
/** Empties and removes these trustlines, then merges the account. It takes whatever is there. */
export type Merge = { type: 'merge'; to: string; assets: readonly string[] };
export type ChangeKeys = {
  type: 'change_keys';
  signer?: string | undefined;
  replaces?: string[] | undefined;
};
/** Buys the sum for at most `sendMax` of `sendAsset`, by way of the assets in `path`. */
export type PathPay = Sum & { type: 'path_pay'; sendAsset: string; sendMax: string; path: readonly string[] };
/** Its bytes follow from the plan alone, whatever the ledger holds. */
export type FixedOperation = Trust | PathPay;
export type ClassicOperation = Pay | Merge | ChangeKeys | FixedOperation;

/** `amount` of the asset `to`, bought with the asset `from`. */
export interface Conversion {
  from: string;
  to: string;
  amount: string;
}

/** By the asset's contract. `from` is an account contract, which pays in the agent's place. */
export type Transfer = Sum & { type: 'transfer'; from?: string | undefined };
/** Any call, with all that the agent's signature may authorise in it. */
export type Invoke = Call & { type: 'invoke'; authorises: AuthorisedCall[] };
export type RegistryEntry =
  | { action: 'register' }
  | { action: 'deactivate' }
  | { action: 'anchor'; head: string; length: number; policyHash: string };
export type WriteRegistry = { type: 'write_registry'; contractId: string; entry: RegistryEntry };
/** Extends these ledger entries or, without `extendTo`, restores them. */
export type PayRent = {
  type: 'pay_rent';
  contractId: string;
  entries: string[];
  extendTo?: number | undefined;
};
export type ContractOperation = Transfer | Invoke | WriteRegistry | PayRent;

export type Operation = ClassicOperation | ContractOperation;

/** The header that a seller is handed, given the transaction that is signed or that holds the signed entry. */
export type Handover = (intentHash: string, transactionXdr: string, payer: string) => string;

/** An auth entry that a seller submits, in a transaction of its own and at its own cost. */
export interface EntryCarrier {
  type: 'entry';
  operation: Transfer;
  /** In ledgers. */
  lifetime: number;
  header: Handover;
}

/** What is signed. Soroban takes one operation to a transaction. With a `header`, a seller submits it. */
export type Carrier =
  | {
      type: 'classic';
      operations: readonly ClassicOperation[];
      /** The operations are this other agent's, whose account is created first. Its reserves are sponsored. */
      creates?: { agentId: string; address: string };
    }
  | { type: 'contract'; operation: ContractOperation; header?: Handover }
  | EntryCarrier;

/** What a kind says of an intent. Its cost is not among it: that is worked out from the operations. */
export interface Outline {
  carrier: Carrier;
  /** Without one, a classic transaction bears the intent's hash. */
  memo?: Memo | undefined;
  /** What the caller was quoted. The policy denies a leg that is dearer, or that goes elsewhere. */
  quote?: { maxAmount?: string | undefined; payTo?: string | undefined };
  /** The stored fields that a duplicate has too. Absent if it is not a payment that can be made "once". */
  purchase?: Record<string, string | undefined>;
  /** Unix seconds. Nothing that is signed for it may be valid later. */
  deadline?: number;
  /** The gravest stop that does not hold it up. */
  outlasts?: 'pause' | 'deactivation' | 'kill_switch';
  /** The policy's fee limit does not apply: a deactivated agent's policy can no longer be changed. */
  windsDown?: boolean;
  /** It takes funds or a key out of harm's way, so the signer counts its fee apart. */
  rescues?: boolean;
  /** Tells apart the jobs of one kind of system intent. */
  task?: string;
}

/** Money that an intent sends, destroys or lets another take. */
export interface Leg {
  kind: TokenMove['kind'];
  /** An account contract, or null for the agent's own account. */
  from: string | null;
  to: string;
  asset: string;
  /** Stroops. */
  maxOut: bigint;
  /** What the payee gets, where that is another asset. The leg then costs `maxOut` or less. */
  delivers?: { asset: string; stroops: bigint };
  memo?: Memo | undefined;
  payee?: string | undefined;
}

/** Each field must be given, if only as undefined. */
type Spelt<Fields> = { [Name in keyof Fields & string]: Fields[Name] };

/** The most that an intent can cost, and what carries it. */
export interface Plan extends Spelt<Outline> {
  operations: readonly Operation[];
  legs: readonly Leg[];
  /** Stroops that count against the agent's budget, by asset. Several legs count as one payment. */
  draws: ReadonlyMap<string, bigint>;
  /** Those that it moves or changes a trustline for. */
  assets: readonly string[];
  /** The account contract that pays, or null for the agent's own account. */
  account: string | null;
  /** A call of the caller's choosing, which the policy must name. */
  call: Invoke | null;
  /** An owner's or Purser's own. No policy judges it: it is signed only toward what the deployment pins. */
  system: boolean;
  /** Where it sends what no policy has judged. Each must be the owner's treasury. */
  toTreasury: readonly string[];
  windsDown: boolean;
  /** Set if a seller submits what is signed. Purser then never does, and never builds it again. */
  handover: Handover | undefined;
  /** No channel carries it: rent is far dearer than a fee, and a seller may keep a lane waiting. */
  ownLane: boolean;
  /** Once confirmed, it resets the count toward the automatic pause. */
  clearsFailures: boolean;
}

/** Whether a debit that the ledger shows is this leg, in full. */
export const isLeg = (
  { asset, maxOut, to }: Leg,
  debit: { asset: string; amount: bigint; counterparty: string | null },
): boolean => asset === debit.asset && maxOut === debit.amount && to === debit.counterparty;

export function totalsOf(legs: readonly Leg[]): Map<string, bigint> {
  const totals = new Map<string, bigint>();
  for (const { asset, maxOut } of legs) totals.set(asset, (totals.get(asset) ?? 0n) + maxOut);
  return totals;
}

/** The legs of a call. A token's amount may be more than `toStroops` takes. */
export const legsOfCalls = (calls: readonly AuthorisedCall[]): Leg[] =>
  everyCall(calls).flatMap(({ moves }) => {
    if (!moves) return [];
    const { kind, destination: to, asset, amount } = moves;
    return { kind, from: null, to, asset, maxOut: BigInt(amount.replace('.', '')) };
  });

function legsOf(operation: Operation, memo: Memo | undefined): Leg[] {
  switch (operation.type) {
    case 'pay':
    case 'transfer': {
      const { to, asset, amount, payee } = operation;
      const from = (operation.type === 'transfer' && operation.from) || null;
      return [{ kind: 'transfer', from, to, asset, maxOut: toStroops(amount), memo, payee }];
    }
    case 'path_pay': {
      const { to, asset, amount, payee, sendAsset, sendMax } = operation;
      const delivers = { asset, stroops: toStroops(amount) };
      return [
        {
          kind: 'transfer',
          from: null,
          to,
          asset: sendAsset,
          maxOut: toStroops(sendMax),
          delivers,
          memo,
          payee,
        },
      ];
    }
    case 'invoke':
      return legsOfCalls(operation.authorises);
    case 'trust':
    case 'merge':
    case 'change_keys':
    case 'write_registry':
    case 'pay_rent':
      return [];
  }
}

/** The legs come from the operations that the signer compares, so no kind can sign for more than is judged. */
export function completePlan(outline: Outline, system: boolean): Plan {
  const { carrier, memo } = outline;
  const operations: readonly Operation[] =
    carrier.type === 'classic' ? carrier.operations : [carrier.operation];
  const legs = operations.flatMap((operation) => legsOf(operation, memo));
  const totals = totalsOf(legs);
  const assets = new Set(totals.keys());
  const toTreasury = system ? legs.map(({ to }) => to) : [];
  const handover = carrier.type === 'classic' ? undefined : carrier.header;
  for (const { delivers } of legs) if (delivers) assets.add(delivers.asset);
  for (const operation of operations) {
    if (operation.type === 'trust') assets.add(operation.asset);
    if (operation.type !== 'merge') continue;
    for (const asset of operation.assets) assets.add(asset);
    toTreasury.push(operation.to);
  }
  // Field by field, since a spread here costs several times as much as all the rest.
  return {
    carrier,
    memo,
    quote: outline.quote,
    purchase: outline.purchase,
    deadline: outline.deadline,
    outlasts: outline.outlasts,
    rescues: outline.rescues,
    task: outline.task,
    operations,
    legs,
    draws: system ? new Map() : totals,
    assets: [...assets],
    account: legs[0]?.from ?? null,
    call: operations.find((operation) => operation.type === 'invoke') ?? null,
    system,
    toTreasury,
    windsDown: outline.windsDown ?? false,
    handover,
    ownLane: carrier.type === 'contract' && (carrier.operation.type === 'pay_rent' || handover !== undefined),
    clearsFailures: !system && operations.some(({ type }) => type !== 'trust'),
  };
}
