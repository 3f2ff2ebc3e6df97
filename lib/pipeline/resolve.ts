import { parseOrRefuse } from '../core/refusal.ts';
import { invalid } from '../kinds/kind.ts';
import { kindOfRequest } from '../kinds/kinds.ts';
import {
  classicIntentSchema,
  type ClassicRequest,
  type IntentRequest,
  type PolicyIntent,
  type Resolved,
} from '../kinds/schema.ts';
import { resolveIntent, withAsset } from '../policy/payees.ts';
import type { Policy } from '../policy/schema.ts';

export const validateClassic = (input: unknown): ClassicRequest =>
  parseOrRefuse(classicIntentSchema, input, 'invalid_intent');

export function sound<Intent extends PolicyIntent>(intent: Intent): Intent {
  const fault = kindOfRequest(intent).fault?.(intent);
  if (fault) throw invalid(fault);
  return intent;
}

/** By the policy alone, so also for what is to be sent later. */
export function resolve<Request extends IntentRequest>(policy: Policy, request: Request): Resolved<Request> {
  const kind = kindOfRequest(request);
  if (!kind.resolve) throw invalid(`intent: an ${kind.name} answers one request, so it cannot recur.`);
  if (kind.lacksAsset?.(withAsset(policy, request)))
    throw invalid('asset: must be given, unless the agent’s policy allows exactly one');
  const intent = resolveIntent(policy, request);
  if (!intent)
    throw invalid(
      'destination: is neither a G…, M… or C… address nor the name of one of this agent’s payees',
    );
  return sound(intent);
}
