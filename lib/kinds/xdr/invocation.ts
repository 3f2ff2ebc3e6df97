import { hash } from 'node:crypto';
import { isContract } from '../../core/address.ts';
import { toStroops } from '../../core/amount.ts';
import type { AuthorisedCall, Call } from '../calls.ts';
import type { ContractValue } from '../contract-value.ts';
import { type BoundIntent, payerOf } from '../../core/hash.ts';
import type { RegistryEntry } from '../system.ts';
import { tokenOf } from './assets.ts';
import { toScVal } from './values.ts';

/** What an intent means on Soroban: one call, and all that the payer's signature may authorise in it. */
export interface Invocation {
  call: Call;
  authorises: AuthorisedCall[];
}

const address = (value: string): ContractValue => ({ type: 'address', value });
const text = (value: string): ContractValue => ({ type: 'string', value });
const bytes = (value: string): ContractValue => ({ type: 'bytes', value });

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

/** Null for an intent that classic operations carry out. */
export function invocationOf(bound: Omit<BoundIntent, 'intentId'>): Invocation | null {
  const { intent, network, agentAddress, agentId } = bound;
  if (intent.type === 'contract_call') return { call: intent, authorises: intent.authorises };
  if (intent.type === 'registry')
    return alone({ contractId: intent.contractId, ...registryCall(intent.entry, agentAddress, agentId) });
  if (intent.type !== 'payment' && intent.type !== 'x402') return null;
  if (intent.type === 'payment' && !intent.account && !isContract(intent.destination)) return null;

  const token = tokenOf(intent.asset, network);
  const toAndAmount: ContractValue[] = [
    address(intent.destination),
    { type: 'i128', value: String(toStroops(intent.amount)) },
  ];
  return intent.type === 'payment' && intent.account
    ? alone({ contractId: intent.account, function: 'pay', args: [address(token), ...toAndAmount] })
    : alone({ contractId: token, function: 'transfer', args: [address(payerOf(bound)), ...toAndAmount] });
}
