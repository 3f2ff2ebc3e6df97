import { onNetwork } from '../../core/asset.ts';
import { parseOrRefuse, Refusal } from '../../core/refusal.ts';
import { countUnsettledX402 } from '../../db/intents.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { invalid } from '../../kinds/kind.ts';
import { agentKinds, kindOfRequest, planOf } from '../../kinds/kinds.ts';
import {
  type AgentIntent,
  type IntentRequest,
  intentSchema,
  oneOf,
  type PolicyIntent,
  resolvedIntentSchema,
} from '../../kinds/schema.ts';
import { resolveIntent } from '../../policy/payees.ts';
import type { Policy } from '../../policy/schema.ts';
import type { LockedAgent } from '../locked-agent.ts';
import { resolve, sound } from '../resolve.ts';
import { sorobanFor } from '../rpc.ts';
import type { Services } from '../services.ts';

// Gate 1.

export const validate = ({ config }: Services, input: unknown): IntentRequest =>
  onNetwork(config.networkPassphrase, () => parseOrRefuse(intentSchema, input, 'invalid_intent'));

export const isStillValid = (stored: AgentIntent): boolean => resolvedIntentSchema.safeParse(stored).success;

/** A `contract` agent's funds are its account contract's, and that only pays. */
function fromAccount({ contractAddress }: Agent, intent: PolicyIntent): PolicyIntent {
  if (contractAddress === null) return intent;
  const paid = kindOfRequest(intent).fromAccount?.(intent, contractAddress);
  if (paid) return paid;
  const paying = agentKinds.filter((kind) => kind.fromAccount !== undefined).map(({ type }) => type);
  throw invalid(`type: an agent with an account contract can only pay, by ${oneOf(paying)}`);
}

/** No lane paces these and no fee bounds them, yet each costs a signature and is watched until it ends. */
const MAX_UNSETTLED_X402 = 100;

async function assertRoomForX402({ tx, agent }: LockedAgent): Promise<void> {
  if ((await countUnsettledX402(tx, agent.id)) < MAX_UNSETTLED_X402) return;
  const detail = `This agent has ${MAX_UNSETTLED_X402} x402 payments unsettled. Wait for some to settle or expire.`;
  throw new Refusal(429, 'too_many_unsettled', detail, { retryAfterSeconds: 5 });
}

/** For an intent that needs neither the network nor the agent's lock. Null for any other, or one at fault. */
export function resolvePlain(agent: Agent, policy: Policy, request: IntentRequest): PolicyIntent | null {
  if (kindOfRequest(request).resolveOnChain || agent.contractAddress !== null) return null;
  const intent = resolveIntent(policy, request);
  return intent && planOf(intent).carrier.type === 'classic' && !kindOfRequest(intent).fault?.(intent)
    ? intent
    : null;
}

/**
 * Does what needs the network, and returns the rest, which is to run under the agent's lock. So what a call
 * would authorise is part of the intent, and its hash, before any policy or person judges it.
 */
export async function prepare(
  services: Services,
  agentId: string,
  request: IntentRequest,
): Promise<(locked: LockedAgent) => Promise<PolicyIntent>> {
  const kind = kindOfRequest(request);
  let onChain: PolicyIntent | undefined;
  if (kind.resolveOnChain) {
    const { chainFor } = await import('./validate-contracts.ts');
    onChain = await kind.resolveOnChain(request, await chainFor(services, agentId, request.type));
  }
  return async (locked) => {
    const intent = fromAccount(locked.agent, onChain ?? resolve(await locked.policy(), request));
    const { carrier, memo } = planOf(intent);
    if (carrier.type !== 'classic') {
      sorobanFor(services);
      if (memo)
        throw invalid('memo: a payment to or from a contract can carry none. An M… address carries an id.');
    }
    if (carrier.type === 'entry') await assertRoomForX402(locked);
    return sound(intent);
  };
}
