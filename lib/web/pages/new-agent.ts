import * as z from 'zod';
import { ownerIdOf } from '../../http/context.ts';
import { accountIdSchema, addressSchema } from '../../core/address.ts';
import { amountOrZeroSchema } from '../../core/amount.ts';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { parseOrRefuse } from '../../core/refusal.ts';
import { looksLikeAddress } from '../../kinds/payment.ts';
import { parseForm, typedAmount } from '../faults.ts';
import { readable } from '../format.ts';
import { INTENT_TYPES } from '../../kinds/schema.ts';
import { nameSchema } from '../../core/text.ts';
import { createKeylessAgent } from '../../agents/agents.ts';
import { policySchema } from '../../policy/schema.ts';
import { type Html, html } from '../html.ts';
import { createFromForm, formKey } from '../once.ts';
import { goTo, OWNER, type PageRoute, type View, type Visit } from '../page.ts';
import { SIGNER_NAMES } from '../parts/agent.ts';
import { backTo, card, command, heading } from '../parts/blocks.ts';
import { button, checkbox, form, input, select } from '../parts/forms.ts';

const SIGNERS = ['managed', 'wallet', 'hardware'] as const;

const limitSchema = typedAmount(amountOrZeroSchema).optional();

const formSchema = z
  .object({
    name: nameSchema,
    signer: z.enum(SIGNERS).default('managed'),
    account: accountIdSchema.optional(),
    payee: nameSchema
      .refine((name) => !looksLikeAddress(name), 'Give a name here, and the address below.')
      .optional(),
    address: addressSchema.optional(),
    askForOthers: z.string().optional(),
    maxTxAmount: limitSchema,
    dailySpendingLimit: limitSchema,
    approvalThreshold: limitSchema,
  })
  .refine(({ signer, account }) => (signer === 'managed') === (account === undefined), {
    path: ['account'],
    error: 'must be given for a wallet or a Ledger device, and only then',
  })
  .refine(({ payee, address }) => payee === undefined || address !== undefined, {
    path: ['address'],
    error: 'must be given for the payee',
  });

async function show(visit: Visit): Promise<View> {
  const { fields } = visit;
  const defaults = policySchema.parse({}).limits.XLM;
  const limit = (name: 'maxTxAmount' | 'dailySpendingLimit' | 'approvalThreshold', label: string): Html =>
    input({ name, label, decimal: true, hint: defaults && `Blank is ${readable(defaults[name])}.` }, visit);
  const sections = [
    card(
      'The agent',
      html`<div class="stack">
        ${input({ name: 'name', label: 'Name', required: true, maxLength: MAX_LENGTH.name }, visit)}
        ${select(
          { name: 'signer', label: 'Who signs its payments' },
          SIGNERS.map((signer) => [signer, SIGNER_NAMES[signer]]),
          visit,
        )}
        ${input({ name: 'account', label: 'Your account', hint: 'Its G… address, for a wallet or a Ledger device only.' }, visit)}
      </div>`,
    ),
    card(
      'Whom it may pay',
      html`<div class="stack">
        ${input({ name: 'payee', label: 'First payee’s name', maxLength: MAX_LENGTH.name }, visit)}
        ${input({ name: 'address', label: 'First payee’s address' }, visit)}
        ${checkbox('askForOthers', 'Other addresses may be paid with approval. Otherwise they are denied.', { checked: fields.askForOthers !== undefined })}
      </div>`,
    ),
    card(
      'Limits, in XLM',
      html`<div class="stack">
        <div class="fields">
          ${limit('maxTxAmount', 'Largest payment')}${limit('dailySpendingLimit', 'Most in a day')}${limit('approvalThreshold', 'Needs approval from')}
        </div>
        <p class="muted">
          Once saved, rules never come back to a browser: read and change them with
          ${command('purser policy')}, and issue the agent’s key with ${command('purser keys')}.
        </p>
      </div>`,
    ),
  ];
  return {
    title: 'New agent',
    section: 'agents',
    body: html`<div class="stack narrow">
      ${backTo('/agents', 'Agents')}${heading('New agent')}
      ${form(visit, '/agents', formKey(visit), sections, html`<div class="actions">${button('Create the agent', 'primary')}</div>`)}
    </div>`,
  };
}

async function create(visit: Visit): Promise<Response> {
  const { caller, fields } = visit;
  const { name, signer, account, payee, address, askForOthers, ...limits } = parseForm(formSchema, fields);
  const rules = {
    limits: { XLM: limits },
    allowedDestinations: address === undefined ? [] : [{ address, name: payee }],
    unknownDestination: askForOthers === undefined ? 'deny' : 'requires_approval',
  };
  const policy = parseOrRefuse(policySchema, rules, 'invalid_policy');
  const { id } = await createFromForm(visit, async (services) => {
    const agent = await createKeylessAgent(services, caller, {
      ownerId: ownerIdOf(caller),
      name,
      signer,
      address: account,
      capabilities: [...INTENT_TYPES],
      policy,
    });
    return { id: agent.id };
  });
  return goTo(visit, `/agents/${id}`);
}

export const newAgentPages: PageRoute[] = [
  { method: 'GET', path: '/agents/new', roles: OWNER, handle: show },
  { method: 'POST', path: '/agents', roles: OWNER, handle: create, page: '/agents/new' },
];
