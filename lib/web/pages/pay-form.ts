import { XLM } from '../../core/asset.ts';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { faulty } from '../faults.ts';
import { type Content, html } from '../html.ts';
import { formKey } from '../once.ts';
import { link, type View, type Visit } from '../page.ts';
import { empty, heading } from '../parts/blocks.ts';
import { button, checkbox, type Filled, form, hidden, input, select } from '../parts/forms.ts';
import { liveAgentChoices } from '../../db/scope.ts';

const MEMO_TYPES = [
  ['text', 'Text'],
  ['id', 'Id'],
  ['hash', 'Hash'],
  ['return', 'Return'],
] as const;

const paymentFields = (filled: Filled): Content => [
  input(
    { name: 'destination', label: 'To', required: true, hint: 'A payee’s name, or a G… or M… address.' },
    filled,
  ),
  html`<div class="fields">
    ${input({ name: 'amount', label: 'Amount', required: true, decimal: true, hint: 'Such as 1250.50, with no commas.' }, filled)}
    ${input({ name: 'asset', label: 'Asset', required: true, hint: 'XLM, USDC, EURC or CODE:ISSUER.' }, { ...filled, fields: { asset: XLM, ...filled.fields } })}
  </div>`,
  html`<div class="fields">
    ${input({ name: 'memo', label: 'Memo (optional)', hint: 'Public, on the ledger.' }, filled)}
    ${select({ name: 'memoType', label: 'Memo type' }, [...MEMO_TYPES], filled)}
  </div>`,
  checkbox('createAccount', 'Create the destination account if it does not exist', {
    checked: filled.fields.createAccount !== undefined,
    fault: filled.faults?.place('createAccount'),
  }),
];

const trustlineFields = (filled: Filled): Content => [
  input({ name: 'asset', label: 'Asset', required: true, hint: 'USDC, EURC or CODE:ISSUER.' }, filled),
  input(
    {
      name: 'limit',
      label: 'Most that it may hold (optional)',
      decimal: true,
      hint: '0 removes the trustline.',
    },
    filled,
  ),
];

export async function payForm(visit: Visit): Promise<View> {
  const { services, caller, fields } = visit;
  const choices = await liveAgentChoices(services.db.sql, caller);
  if (!visit.faults.refusal && fields.agent && !choices.some(([id]) => id === fields.agent))
    visit.faults.add(faulty({ agent: 'The address names an agent that cannot pay. Choose one.' }));
  if (!['payment', 'trustline', undefined].includes(fields.type))
    visit.faults.add(faulty({ type: 'This must be payment or trustline.' }));
  const trust = fields.type === 'trustline';
  const title = trust ? 'New trustline' : 'New payment';
  const other = html`<a
    class="button"
    href="${link('/pay', { agent: fields.agent, type: trust ? undefined : 'trustline' })}"
    >${trust ? 'Make a payment' : 'Add a trustline'}</a
  >`;
  const entry = form(
    visit,
    '/pay/review',
    formKey(visit),
    hidden('type', trust ? 'trustline' : 'payment'),
    select({ name: 'agent', label: 'Agent' }, choices, visit),
    trust ? trustlineFields(visit) : paymentFields(visit),
    input(
      {
        name: 'reference',
        label: 'Reference (optional)',
        maxLength: MAX_LENGTH.reference,
        hint: 'Such as an invoice number. Each is paid once.',
      },
      visit,
    ),
    input(
      {
        name: 'reason',
        label: 'Reason (optional)',
        maxLength: MAX_LENGTH.reason,
        hint: 'For approvers and the record. Never on the ledger.',
      },
      visit,
    ),
    html`<div class="actions">${button('Review', 'primary')}</div>`,
  );
  const noAgent = empty(
    'agents',
    'No agent to pay from',
    'Every payment leaves an agent’s account.',
    html`<a class="button primary" href="/agents/new">Create an agent</a>`,
  );
  return {
    title,
    section: 'pay',
    body: html`<div class="stack narrow">
      ${heading(title, 'It passes the same rules as the agent’s own.', other)}
      <div class="card">${choices.length > 0 ? entry : noAgent}</div>
    </div>`,
  };
}
