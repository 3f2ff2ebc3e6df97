import { isContract } from '../core/address.ts';
import { type Memo, memoKey } from '../core/memo.ts';
import { nonceOf } from '../kinds/entry.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import type { Plan } from '../kinds/plan.ts';
import { planOf } from '../kinds/kinds.ts';
import { debitsOf } from '../db/movements.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import type { Movement } from '../db/schema/movements.ts';

// An intent and a transaction are alike when they share one of these strings. That proves nothing: another
// intent, which the backup never knew, may have made the transaction.

/** A scheduled run has no hash yet. */
export type Planned = Pick<StoredIntent, 'intent'> & Partial<Pick<StoredIntent, 'intentHash'>>;

/** What a path payment cost is known only to the ledger. */
const ANY = 'any';

const paid = (asset: string, stroops: bigint | typeof ANY, to: string | null, memo?: Memo | null): string =>
  `paid ${stroops} ${asset} ${to} ${memoKey(memo)}`;

export function fingerprintsOfMovement(movement: Movement): string[] {
  const { memo, successful, contractId, nonces } = movement;
  return [
    // A hash may be the memo of an intent that was given none.
    ...debitsOf(movement).flatMap(({ asset, amount, counterparty }) =>
      (memo?.type === 'hash' ? [memo, null] : [memo]).flatMap((given) => [
        paid(asset, amount, counterparty, given),
        paid(asset, ANY, counterparty, given),
      ]),
    ),
    ...nonces.map((nonce) => `nonce ${nonce}`),
    ...(memo?.type === 'hash' ? [`hash ${memo.value}`] : []),
    ...(contractId ? [`called ${contractId}`] : []),
    // Its client may have seen it fail, and paid another way.
    ...(successful ? [] : [`failed ${contractId ? 'call' : memoKey(memo)}`]),
  ];
}

function fingerprintsOfContent({ call, legs, carrier, account, memo }: Plan): string[] {
  if (call) return [`called ${call.contractId}`];
  const payments = legs.map(({ asset, maxOut, to, delivers }) =>
    paid(asset, delivers ? ANY : maxOut, to, memo),
  );
  if (payments.length === 0 || carrier.type === 'entry') return payments;
  if (account) return [`called ${account}`];
  if (carrier.type === 'contract') return [...payments, 'failed call'];
  return memo ? [...payments, `failed ${memoKey(memo)}`] : payments;
}

export const fingerprintsOfIntent = ({ intent, intentHash }: Planned): string[] => [
  ...fingerprintsOfContent(planOf(intent)),
  ...(intentHash ? [`hash ${intentHash}`, `nonce ${nonceOf(intentHash)}`] : []),
];

export const areAlike = (movement: Movement, planned: Planned): boolean =>
  fingerprintsOfMovement(movement).some((fingerprint) => fingerprintsOfIntent(planned).includes(fingerprint));

/** For a transaction that bears the intent's hash or nonce, which an agent could give another intent as its memo. */
export function carriesOut(movement: Movement, intent: AgentIntent): boolean {
  const debits = debitsOf(movement);
  const { carrier, memo, legs, operations } = planOf(intent);
  // Its own transaction would not bear the hash.
  if (carrier.type === 'contract' || memo) return false;
  if (!movement.successful) return true;
  // The payer's history does not show what a path payment delivered.
  if (legs.some(({ delivers }) => delivers)) return false;
  const merge = operations.find((operation) => operation.type === 'merge');
  if (merge) return debits.length > 0 && debits.every(({ counterparty }) => counterparty === merge.to);
  // A history does not show a token that is no asset of Stellar's.
  const shown = legs.filter(({ asset }) => !isContract(asset));
  if (shown.length === 0) return debits.length === 0;
  return shown.every(({ asset, maxOut, to }) =>
    fingerprintsOfMovement(movement).includes(paid(asset, maxOut, to)),
  );
}
