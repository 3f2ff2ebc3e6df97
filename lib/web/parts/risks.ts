import { splitAsset } from '../../core/asset.ts';
import type { UntrustedValue } from '../../core/status.ts';
import { address } from '../format.ts';
import { type Content, type Html, html } from '../html.ts';
import type { Risk } from '../../pipeline/approvals/risks.ts';
import { RISK_LABELS } from '../../pipeline/approvals/risk-text.ts';
import { notice, tag } from './blocks.ts';

export const isGrave = ({ kind }: { kind: Risk['kind'] | 'duplicate' }): boolean =>
  kind !== 'first_payment' && kind !== 'new_memo';

const LIST = new Intl.ListFormat('en-GB');

/** A source's name is outside text itself, so it is shown with the agent's words and not here. */
function outsideText(values: UntrustedValue[]): string {
  const names = [...new Set(values.map(({ field }) => field))];
  const what = names.length > 0 ? `The ${LIST.format(names)}` : 'This request';
  return `${what} did not come from the agent’s own instructions. Confirm it with someone you know.`;
}

function imitated(known: string | null): Content {
  if (known === null)
    return 'Another asset that this agent may use has a name like this one. Check the issuer.';
  const { code, issuer } = splitAsset(known);
  if (issuer === null) return 'This is not XLM. It is an issued token with a name like it.';
  return html`It is not the ${code} paid before, whose issuer is ${address(issuer)}`;
}

function explain(risk: Risk): Content {
  switch (risk.kind) {
    case 'lookalike_address':
      return risk.known === null
        ? 'It begins or ends like the address of one of this agent’s payees, but it is another address.'
        : html`It begins or ends like this address, which was paid before, but it is another:
          ${address(risk.known)}`;
    case 'lookalike_asset':
      return imitated(risk.known);
    case 'outside_text':
      return outsideText(risk.values);
    case 'repeat':
      return 'This agent had already asked to pay this payee this amount. Approve only if one more payment is meant.';
    case 'first_payment':
      return 'No recent payment of your agents went to it.';
    case 'new_memo':
      return 'Earlier payments to this address differ in their memo. At an exchange, the memo says who is paid.';
  }
}

export const riskNotice = (risk: Risk): Html =>
  notice(isGrave(risk) ? 'bad' : 'warn', RISK_LABELS[risk.kind], [
    risk.about && address(risk.about),
    explain(risk),
  ]);

/** One of each kind. */
export const riskTags = (risks: Risk[]): Html[] =>
  [...new Map(risks.map((risk) => [risk.kind, risk])).values()].map((risk) =>
    tag(isGrave(risk) ? 'bad' : 'warn', RISK_LABELS[risk.kind]),
  );
