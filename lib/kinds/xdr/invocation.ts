import { hash } from 'node:crypto';
import { toStroops } from '../../core/amount.ts';
import { planOf } from '../kinds.ts';
import type { AuthorisedCall, Call } from '../calls.ts';
import { address, bytes, type ContractValue, i128 } from '../contract-value.ts';
import { type BoundIntent, payerOf } from '../bound.ts';
import type { RegistryEntry } from '../plan.ts';
import { tokenOf } from './assets.ts';
import { toScVal } from './values.ts';

/** What an intent means on Soroban: one call, and all that the payer's signature may authorise in it. */
export interface Invocation {
  call: Call;
  authorises: AuthorisedCall[];
}

const text = (value: string): ContractValue => ({ type: 'string', value });

const alone = (call: Call): Invocation => ({ call, authorises: [{ ...call, calls: [] }] });

/** In the registry an agent's account is its own owner, so its key and its recovery key both speak for it. */
export function registryIdOf(agentAddress: string, agentId: string): string {
  const ownerAndId = toScVal({ type: 'vec', value: [address(agentAddress), text(agentId)] });
  return hash('sha256', ownerAndId.toXdr());
}

function registryCall(entry: RegistryEntry, agentAddress: string, agentId: string): Omit<Call, 'contractId'> {
  if (entry.action === 'register')
    return {
      function: 'register',
      args: [address(agentAddress), text(agentId), address(agentAddress), text('')],
    };
  const id = bytes(registryIdOf(agentAddress, agentId));
  if (entry.action === 'deactivate') return { function: 'deactivate_agent', args: [id] };
  const length: ContractValue = { type: 'u64', value: String(entry.length) };
  return { function: 'anchor', args: [id, bytes(entry.head), length, bytes(entry.policyHash)] };
}

/** Null for an intent that calls no contract. */
export function invocationOf(bound: Omit<BoundIntent, 'intentId'>): Invocation | null {
  const { intent, network, agentAddress, agentId } = bound;
  const { carrier } = planOf(intent);
  if (carrier.type === 'classic') return null;
  const { operation } = carrier;
  switch (operation.type) {
    case 'pay_rent':
      return null;
    case 'invoke':
      return { call: operation, authorises: operation.authorises };
    case 'write_registry':
      return alone({
        contractId: operation.contractId,
        ...registryCall(operation.entry, agentAddress, agentId),
      });
    case 'transfer': {
      const { from, to, asset, amount } = operation;
      const token = tokenOf(asset, network);
      const toAndAmount = [address(to), i128(toStroops(amount))];
      // A facilitator takes only the token's own `transfer`, which the account contract then checks.
      return from && carrier.type !== 'entry'
        ? alone({ contractId: from, function: 'pay', args: [address(token), ...toAndAmount] })
        : alone({ contractId: token, function: 'transfer', args: [address(payerOf(bound)), ...toAndAmount] });
    }
  }
}
