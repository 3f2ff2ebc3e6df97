import { isFinal } from '../../core/status.ts';
import type { Wait } from '../../core/progress.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import type { BatchView } from '../../wire/batches.ts';
import { counted, sentenceCase } from '../format.ts';
import type { Content, Html } from '../html.ts';
import { notice } from './blocks.ts';

/** One line on where the money is. It never says that nothing was paid while an envelope could still land. */
export function outcome({ status, error, ledger, paymentHeader }: StoredIntent, wait: Wait | null): Content {
  if (wait?.code === 'hold')
    return notice('warn', 'On hold, and not paid yet', 'It goes on when the operator lifts the hold.');
  if (wait?.code === 'funds') return notice('warn', 'Waiting for funds, and not paid yet', error?.message);
  if (status === 'signing' && wait?.code === 'signature')
    return notice(
      'warn',
      'Waiting for the owner’s wallet',
      'Its transaction is built, and can be signed for a few minutes.',
    );
  if (paymentHeader)
    return notice(
      'info',
      'Signed, and waiting for the seller',
      'The seller can take the money for a few minutes, and nothing can call it back. After that it never can.',
    );
  switch (status) {
    case 'confirmed':
      return notice('good', 'Confirmed', `The network took it into ledger ${ledger}.`);
    case 'awaiting_approval':
      return notice('warn', 'Waiting for approval');
    case 'awaiting_signature':
      return notice('warn', 'Waiting for the owner’s wallet to sign');
    case 'queued':
    case 'signing':
    case 'submitted':
      return notice('info', 'On its way', error?.message ?? wait?.message);
    case 'dead_letter':
      return notice('bad', 'Stuck, and not paid', error?.message);
    default:
      return notice('bad', `${sentenceCase(status)}, and not paid`, error?.message);
  }
}

/** A row that has been signed may land whatever became of its batch. */
export function batchOutcome({ status, count, counts, waiting }: BatchView, held: boolean): Html {
  const paid = `${counts.confirmed.toLocaleString('en-US')} of ${counted(count, 'payment')} confirmed.`;
  const inFlight = counts.signing + counts.submitted;
  if (status === 'awaiting_approval') return notice('warn', 'Waiting for approval');
  if (status === 'running') {
    if (waiting)
      return notice(
        'warn',
        waiting.code === 'awaiting_funds' ? 'Waiting for funds' : 'Stuck',
        `${waiting.message} ${paid}`,
      );
    return held ? notice('warn', 'On hold', paid) : notice('info', 'On its way', paid);
  }
  if (counts.confirmed === count) return notice('good', 'All paid', paid);
  const rest = inFlight > 0 ? ` ${inFlight} more may still land.` : ' The rest were not paid.';
  if (counts.confirmed + inFlight === 0)
    return notice('bad', `${sentenceCase(status)}, and nothing was paid`);
  return notice('warn', `${sentenceCase(status)}, and paid in part`, paid + rest);
}

export const effectTitle = ({ status }: StoredIntent): string =>
  status === 'confirmed' ? 'What happened' : isFinal(status) ? 'What was asked for' : 'What will happen';
