import { formatAmount } from '../core/amount.ts';
import { type Outflow, outflowsOf } from './outflow.ts';
import type { AgentIntent } from './schema.ts';

// Intents in Purser's own words. Nothing here holds text that an agent, a contract or a seller wrote.

export const TYPE_NAMES: Record<AgentIntent['type'], string> = {
  payment: 'Payment',
  trustline: 'Trustline',
  contract_call: 'Contract call',
  x402: 'x402 payment',
  withdrawal: 'Withdrawal',
  close: 'Account closing',
  recovery_signer: 'Recovery key',
  registry: 'Registry entry',
  upkeep: 'Contract upkeep',
};

export const REGISTRY_ACTIONS = {
  register: 'entering the agent in the registry',
  deactivate: 'marking the agent as deactivated in the registry, for good',
  anchor: 'anchoring the audit log in the registry',
};

type AssetNamer = (asset: string) => string;

const inFull: AssetNamer = (asset) => asset;

export function describeOutflow({ kind, stroops, asset, destination }: Outflow, name = inFull): string {
  const sum = `${formatAmount(stroops)} ${name(asset)}`;
  if (kind === 'burn') return `a burn of ${sum}`;
  return `${kind === 'approve' ? 'an allowance' : 'a transfer'} of ${sum} to ${destination}`;
}

function describeMoves([first, ...others]: Outflow[], name: AssetNamer): string {
  if (!first) return '';
  return `, with ${describeOutflow(first, name)}${others.length > 0 ? ` and ${others.length} more` : ''}`;
}

/** One short line. */
export function summarise(intent: AgentIntent, name = inFull): string {
  switch (intent.type) {
    case 'payment':
      return `${intent.amount} ${name(intent.asset)} to ${intent.destination}`;
    case 'x402':
      return `${intent.amount} ${name(intent.asset)} to ${intent.destination}, by x402`;
    case 'trustline':
      return `${Number(intent.limit) === 0 ? 'removing the' : 'a'} trustline for ${name(intent.asset)}`;
    case 'contract_call':
      return `a call to ${intent.contractId}${describeMoves(outflowsOf(intent), name)}`;
    case 'withdrawal':
      return `a withdrawal of ${intent.amount} ${name(intent.asset)} to ${intent.destination}`;
    case 'close':
      return `closing the account, with all its funds to ${intent.destination}`;
    case 'recovery_signer':
      return [
        ...(intent.replaces ?? []).map((key) => `removing the old recovery key ${key}`),
        ...(intent.signer ? [`adding the recovery key ${intent.signer}`] : []),
      ].join(', and ');
    case 'upkeep':
      return intent.extendTo === undefined
        ? `restoring ${intent.contractId} from the archive`
        : `paying the rent that keeps ${intent.contractId} alive`;
    case 'registry':
      return REGISTRY_ACTIONS[intent.entry.action];
  }
}

/** What its sender said of an intent. Housekeeping has no notes. */
export const notesOf = (intent: {
  type: string;
  reason?: string | undefined;
  reference?: string | undefined;
}): { reason: string | undefined; reference: string | undefined } => ({
  reason: intent.reason,
  reference: intent.reference,
});
