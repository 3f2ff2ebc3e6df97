import { isContract } from '../../core/address.ts';
import { parseOrRefuse, Refusal } from '../../core/refusal.ts';
import {
  type AgentIntent,
  type IntentRequest,
  intentSchema,
  type PolicyIntent,
  resolvedIntentSchema,
} from '../../kinds/schema.ts';
import type { LockedAgent } from '../locked-agent.ts';
import { countUnsettledX402 } from '../../db/intents.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { sorobanFor } from '../rpc.ts';
import type { Services } from '../services.ts';
import { invalid, resolve } from '../resolve.ts';

// Gate 1.

export const validate = (input: unknown): IntentRequest =>
  parseOrRefuse(intentSchema, input, 'invalid_intent');

export const isStillValid = (stored: AgentIntent): boolean => resolvedIntentSchema.safeParse(stored).success;

/** A `contract` agent's funds are its account contract's, and that only pays. */
function fromAccount(agent: Agent, intent: PolicyIntent): PolicyIntent {
  if (agent.contractAddress === null) return intent;
  if (intent.type !== 'payment' && intent.type !== 'x402')
    throw invalid('type: an agent with an account contract can only pay, by "payment" or "x402"');
  return { ...intent, account: agent.contractAddress };
}

function assertCarriable(services: Services, intent: PolicyIntent): void {
  if (intent.type !== 'payment' || !(intent.account ?? isContract(intent.destination))) return;
  sorobanFor(services);
  if (intent.memo)
    throw invalid('memo: a payment to or from a contract can carry none. An M… address carries an id.');
  if (intent.createAccount)
    throw invalid('createAccount: does not work for an agent with an account contract');
}

/** No lane paces these and no fee bounds them, yet each costs a signature and is watched until it ends. */
const MAX_UNSETTLED_X402 = 100;

async function assertRoomForX402({ tx, agent }: LockedAgent): Promise<void> {
  if ((await countUnsettledX402(tx, agent.id)) < MAX_UNSETTLED_X402) return;
  const detail = `This agent has ${MAX_UNSETTLED_X402} x402 payments unsettled. Wait for some to settle or expire.`;
  throw new Refusal(429, 'too_many_unsettled', detail, { retryAfterSeconds: 5 });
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
  const finish = ({ agent }: LockedAgent, resolved: PolicyIntent): PolicyIntent => {
    const intent = fromAccount(agent, resolved);
    assertCarriable(services, intent);
    return intent;
  };
  if (request.type === 'payment' || request.type === 'trustline')
    return async (locked) => finish(locked, resolve(await locked.policy(), request));
  const { resolveOnChain } = await import('./validate-contracts.ts');
  const resolved = await resolveOnChain(services, agentId, request);
  return async (locked) => {
    if (resolved.type === 'x402') await assertRoomForX402(locked);
    return finish(locked, resolved);
  };
}
