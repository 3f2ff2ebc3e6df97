import { isFinal } from '../../core/status.ts';
import { personSigns } from '../../db/agents.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { sentenceCase } from '../format.ts';
import type { Content } from '../html.ts';
import { notice } from './blocks.ts';

/** One line on where the money is. It never says that nothing was paid while an envelope could still land. */
export function outcome(
  { status, error, ledger, paymentHeader }: StoredIntent,
  agent: Agent,
  held: boolean,
): Content {
  if (status === 'queued' && held)
    return notice('warn', 'On hold, and not paid yet', 'It goes on when the operator lifts the hold.');
  if (status === 'signing' && personSigns(agent))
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
      return notice(
        'info',
        'On its way',
        error?.message ?? 'This page shows the outcome once the ledger has it.',
      );
    case 'dead_letter':
      return notice('bad', 'Stuck, and not paid', error?.message);
    default:
      return notice('bad', `${sentenceCase(status)}, and not paid`, error?.message);
  }
}

export const effectTitle = ({ status }: StoredIntent): string =>
  status === 'confirmed' ? 'What happened' : isFinal(status) ? 'What was asked for' : 'What will happen';
