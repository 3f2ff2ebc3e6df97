import * as z from 'zod';
import { onNetwork } from '../core/asset.ts';
import { PASSPHRASES } from '../core/networks.ts';
import { MAX_COUNT, MAX_LENGTH } from '../core/patterns.ts';
import { classicIntentSchema } from '../kinds/schema.ts';
import { cleanOutput, holdsForbidden } from './guard/output.ts';

type RawProposal = Record<string, unknown>;

const withCleanReason = (proposal: RawProposal): RawProposal =>
  typeof proposal.reason === 'string'
    ? { ...proposal, reason: cleanOutput(proposal.reason, MAX_LENGTH.reason) }
    : proposal;

/** Cleaning a memo or a payee would change the payment, so these are refused instead. */
function isUsable(proposal: RawProposal): boolean {
  // Every network has the same names for assets, and only the form is judged here.
  const intent = onNetwork(PASSPHRASES.sandbox, () => classicIntentSchema.safeParse(proposal).data);
  if (intent === undefined || intent.tags) return false;
  const texts = intent.type === 'payment' ? [intent.destination, intent.memo?.value] : [];
  return ![...texts, intent.reference].some((text) => text !== undefined && holdsForbidden(text));
}

/** Intents as the model wrote them, but for a cleaned `reason`. One that is not valid spoils them all. */
export const proposalsSchema = z
  .array(z.unknown())
  .max(MAX_COUNT.proposals)
  .pipe(z.array(z.record(z.string(), z.unknown()).transform(withCleanReason).refine(isUsable)));
