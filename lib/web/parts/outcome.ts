import { isFinal } from '../../core/status.ts';
import type { Wait } from '../../core/progress.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { sentenceCase } from '../format.ts';
import type { Content } from '../html.ts';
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

export const effectTitle = ({ status }: StoredIntent): string =>
  status === 'confirmed' ? 'What happened' : isFinal(status) ? 'What was asked for' : 'What will happen';
