import { parseOrRefuse, Refusal } from '../core/refusal.ts';
import { type ClassicIntent, classicIntentSchema, type ClassicRequest } from '../kinds/schema.ts';
import { resolveIntent } from '../policy/payees.ts';
import type { Policy } from '../policy/schema.ts';

export const invalid = (detail: string): Refusal => new Refusal(400, 'invalid_intent', detail);

export const validateClassic = (input: unknown): ClassicRequest =>
  parseOrRefuse(classicIntentSchema, input, 'invalid_intent');

export function resolve(policy: Policy, request: ClassicRequest): ClassicIntent {
  const intent = resolveIntent(policy, request);
  if (!intent)
    throw invalid(
      'destination: is neither a G…, M… or C… address nor the name of one of this agent’s payees',
    );
  if (intent.type === 'payment' && intent.createAccount && !intent.destination.startsWith('G'))
    throw invalid('createAccount: works only for XLM paid to a G… address');
  return intent;
}
