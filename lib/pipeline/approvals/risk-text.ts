import type { Failure } from '../../core/status.ts';
import type { Risk } from './risks.ts';

export const RISK_LABELS: Record<Risk['kind'], string> = {
  lookalike_address: 'Look-alike address',
  lookalike_asset: 'Look-alike asset',
  outside_text: 'Not in the instruction',
  repeat: 'Repeats a recent payment',
  first_payment: 'First payment to this address',
  new_memo: 'Different memo',
};

/** For the API and the command. */
export function riskText(risk: Risk): Failure {
  const about = risk.about ? ` (${risk.about})` : '';
  const original = 'known' in risk ? `: it resembles ${risk.known ?? 'one that the policy names'}` : '';
  return { code: risk.kind, message: `${RISK_LABELS[risk.kind]}${about}${original}.` };
}
