import type { Plan } from '../../kinds/plan.ts';
import type { Failure } from '../../core/status.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import { authorisesExactly, signerOf } from '../../kinds/xdr/authorisation.ts';
import { planOf } from '../../kinds/kinds.ts';
import { failure } from '../status.ts';
import { cover, coverXlm, missingMemo, type SimulationContext } from './simulate-operation.ts';
import { type Snapshot, transfersOf } from './snapshot.ts';

/** The account contract's errors that a payment can meet. */
const ACCOUNT_REFUSALS: Readonly<Record<string, string>> = {
  101: 'its owner has revoked the agent’s key',
  102: 'the agent’s key has expired',
  103: 'it has been given to another key',
  105: 'it does not allow this asset',
  106: 'it does not allow this payee',
  108: 'the amount is over its limit for one payment',
  109: 'the amount is over what is left of its daily limit',
};

export function contractFailure(intent: AgentIntent, error: string): Failure {
  const why = planOf(intent).account && ACCOUNT_REFUSALS[/Error\(Contract, #(\d+)\)/.exec(error)?.[1] ?? ''];
  return why
    ? failure('account_contract_refused', `The agent’s account contract refused: ${why}.`)
    : failure('contract_failed', `The contract call failed: ${error}`);
}

/** RPC knows nothing of payments in flight, of the fee's effect on the balance, or of required memos. */
function beyondRpc(context: SimulationContext, plan: Plan): Failure | null {
  const errors = [
    ...plan.legs.map(({ kind, to }) => (kind === 'transfer' ? missingMemo(context, to) : null)),
    ...[...transfersOf(plan)].map(([asset, stroops]) => cover(context, asset, stroops)),
    coverXlm(context, 0n),
  ];
  return errors.find((error) => error !== null) ?? null;
}

/** Null if the call succeeds, and needs just the authorisation that was judged. */
export function simulateContract(
  context: SimulationContext,
  intent: AgentIntent,
  contract: NonNullable<Snapshot['contract']>,
): Failure | null {
  const { run, authorises } = contract;
  const plan = planOf(intent);
  const error = beyondRpc(context, plan);
  if (error) return error;
  if (!run.ok) return contractFailure(intent, run.error);
  const signer = plan.carrier.type === 'entry' ? (plan.account ?? context.agent.address) : null;
  if (run.auth.some((entry) => signerOf(entry) !== signer))
    return failure('needs_other_signature', 'The call needs the signature of someone besides the agent.');
  return authorisesExactly(run.auth, authorises)
    ? null
    : failure(
        'authorisation_changed',
        'The call now asks for another authorisation than the one that was judged. Submit it again.',
      );
}
