import type { Transaction, xdr } from '@stellar/stellar-sdk/base';
import type { BoundIntent } from '../kinds/bound.ts';
import { planOf } from '../kinds/kinds.ts';
import { isPackable, MAX_OPERATIONS } from '../kinds/pack.ts';
import { checkPlan } from './check-plan.ts';
import { mustMatch } from './match.ts';
import { type SignerCeilings, SignerRefusal } from './signer.ts';

type Member = BoundIntent & { intentHash: string };

/** One refusal for all the members that had the first one's code, so that the others can go without them. */
export function refuseAny(members: readonly Pick<Member, 'intentId'>[], errors: readonly unknown[]): void {
  const first = errors.find((error) => error !== undefined);
  if (first === undefined) return;
  if (members.length === 1 || !(first instanceof SignerRefusal)) throw first;
  const isAlike = (error: unknown): boolean =>
    error instanceof SignerRefusal && error.code === first.code && error.message === first.message;
  const intentIds = members.filter((_, place) => isAlike(errors[place])).map(({ intentId }) => intentId);
  throw new SignerRefusal(first.code, first.message, intentIds);
}

export function checkMembers(members: readonly Member[], ceilings: SignerCeilings): void {
  const errors = members.map((member) => {
    try {
      return checkPlan(member, ceilings);
    } catch (error) {
      return error;
    }
  });
  refuseAny(members, errors);
  if (members.length === 1) return;
  mustMatch(
    members.every(({ intent }) => isPackable(planOf(intent))),
    'kind',
  );
  mustMatch(new Set(members.map(({ intentHash }) => intentHash)).size === members.length, 'intent hash');
}

/** The operations but for a pack's last, which may only move the transaction's own source a little way on. */
export function withoutBump(
  { operations, seqNum }: xdr.Transaction,
  { intent }: Member,
): readonly xdr.Operation[] {
  const last = operations.at(-1);
  if (last?.body.type !== 'bumpSequence') return operations;
  const ahead = last.body.bumpSequenceOp.bumpTo - seqNum;
  mustMatch(
    isPackable(planOf(intent)) && !last.sourceAccount && ahead > 0n && ahead < MAX_OPERATIONS,
    'operation',
  );
  return operations.slice(0, -1);
}

/** For a transaction that has been checked: the sequence number that its source has once it has succeeded. */
export function lastNumberOf({ operations, sequence }: Transaction): string {
  const last = operations.at(-1);
  return last?.type === 'bumpSequence' ? last.bumpTo : sequence;
}
