import { isContract } from '../core/address.ts';
import { toStroops } from '../core/amount.ts';
import type { Memo } from '../core/memo.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import { nonceOf } from '../kinds/x402-terms.ts';
import { debitsOf } from '../db/movements.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import type { Movement } from '../db/schema/movements.ts';

// An intent and a transaction are alike when they share one of these strings. That proves nothing: another
// intent, which the backup never knew, may have made the transaction.

/** A scheduled run has no hash yet. */
export type Planned = Pick<StoredIntent, 'intent'> & Partial<Pick<StoredIntent, 'intentHash'>>;

const memoText = (memo: Memo | null | undefined): string => (memo ? `${memo.type}:${memo.value}` : '');

const paid = (asset: string, stroops: bigint, to: string | null, memo?: Memo | null): string =>
  `paid ${stroops} ${asset} ${to} ${memoText(memo)}`;

export function likenessOfMovement(movement: Movement): string[] {
  const { memo, successful, contractId, nonces } = movement;
  return [
    // A hash may be the memo of an intent that was given none.
    ...debitsOf(movement).flatMap(({ asset, amount, counterparty }) =>
      (memo?.type === 'hash' ? [memo, null] : [memo]).map((given) =>
        paid(asset, amount, counterparty, given),
      ),
    ),
    ...nonces.map((nonce) => `nonce ${nonce}`),
    ...(memo?.type === 'hash' ? [`hash ${memo.value}`] : []),
    ...(contractId ? [`called ${contractId}`] : []),
    // Its client may have seen it fail, and paid another way.
    ...(successful ? [] : [`failed ${contractId ? 'call' : memoText(memo)}`]),
  ];
}

function likenessOfContent(intent: AgentIntent): string[] {
  if (intent.type === 'contract_call') return [`called ${intent.contractId}`];
  if (!('amount' in intent)) return [];
  const memo = intent.type === 'payment' ? intent.memo : undefined;
  const payment = paid(intent.asset, toStroops(intent.amount), intent.destination, memo);
  if (intent.type !== 'payment') return [payment];
  if (intent.account) return [`called ${intent.account}`];
  if (isContract(intent.destination)) return [payment, 'failed call'];
  return memo ? [payment, `failed ${memoText(memo)}`] : [payment];
}

export const likenessOfIntent = ({ intent, intentHash }: Planned): string[] => [
  ...likenessOfContent(intent),
  ...(intentHash ? [`hash ${intentHash}`, `nonce ${nonceOf(intentHash)}`] : []),
];

export const areAlike = (movement: Movement, planned: Planned): boolean =>
  likenessOfMovement(movement).some((fingerprint) => likenessOfIntent(planned).includes(fingerprint));

/** For a transaction that bears the intent's hash or nonce, which an agent could give another intent as its memo. */
export function carriesOut(movement: Movement, intent: AgentIntent): boolean {
  const debits = debitsOf(movement);
  if (intent.type === 'contract_call' || intent.type === 'registry') return false;
  if (intent.type === 'payment' && (intent.memo || intent.account || isContract(intent.destination)))
    return false;
  if (!movement.successful) return true;
  if (intent.type === 'close')
    return debits.length > 0 && debits.every(({ counterparty }) => counterparty === intent.destination);
  if (!('amount' in intent) || isContract(intent.asset)) return debits.length === 0;
  return likenessOfMovement(movement).includes(
    paid(intent.asset, toStroops(intent.amount), intent.destination),
  );
}
