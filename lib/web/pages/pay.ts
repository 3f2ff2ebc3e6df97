import * as z from 'zod';
import { withPayeeName } from '../../agents/described.ts';
import { amountOrZeroSchema, amountSchema } from '../../core/amount.ts';
import { reasonsToAsk } from '../../pipeline/approvals/reasons.ts';
import { parseForm, typedAmount } from '../faults.ts';
import { reachAgent } from '../../http/context.ts';
import { isUncertain } from '../../core/forecast.ts';
import { hashOf } from '../../core/hash.ts';
import { onNetwork } from '../../core/asset.ts';
import { parseOrRefuse, Refusal } from '../../core/refusal.ts';
import { type ClassicIntent, classicIntentSchema } from '../../kinds/schema.ts';
import { idSchema } from '../../core/text.ts';
import { type Check, checkIntent } from '../../pipeline/check.ts';
import { TransactionPipeline } from '../../pipeline/pipeline.ts';
import { findDuplicate, payOnce } from '../../pipeline/pay-once.ts';
import type { Decision } from '../../policy/decision.ts';
import { resolveIntent } from '../../policy/payees.ts';
import { findByIdempotencyKey } from '../../db/intents.ts';
import { readPolicy } from '../../db/policies.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { relative } from '../format.ts';
import { type Content, html } from '../html.ts';
import { keyOfForm } from '../once.ts';
import { type Fields, goTo, link, OWNER, type PageRoute, type View, type Visit } from '../page.ts';
import { badge, heading, notice } from '../parts/blocks.ts';
import { forecastNotice } from '../parts/forecast.ts';
import { button, form, hidden } from '../parts/forms.ts';
import { claimsCard, effectCard } from '../parts/intent.ts';
import { findRisks, readHistory } from '../../pipeline/approvals/risks.ts';
import { payForm } from './pay-form.ts';

const formSchema = z.object({
  agent: idSchema,
  amount: typedAmount(amountSchema).optional(),
  limit: typedAmount(amountOrZeroSchema).optional(),
});

/** What the API would have been sent. Gate 1 is its judge. */
function requestFrom(fields: Fields): object {
  const { type, destination, asset, memoType, memo, createAccount, reason, reference } = fields;
  const { amount, limit } = parseForm(formSchema, fields);
  const payment = {
    destination,
    amount,
    memo: memo && { type: memoType, value: memo },
    createAccount: createAccount && true,
  };
  const whole = { type, asset, ...(type === 'trustline' ? { limit } : payment), reason, reference };
  return Object.fromEntries(Object.entries(whole).filter(([, value]) => value !== undefined));
}

/** The review page carries the form on as a query string, in which no character is changed for display. */
const withDraft = (visit: Visit): Visit =>
  visit.fields.draft === undefined
    ? visit
    : { ...visit, fields: Object.fromEntries(new URLSearchParams(visit.fields.draft)) };

/** A payee's name must still mean the address and the memo that were reviewed. */
const reviewHash = (intent: ClassicIntent): string => hashOf('purser/review/1', intent);

/** No header can hold a line break, so an agent's key is never one of these. */
const ownKey = (key: string): string => `form\n${key}`;

const changedMeanwhile = (): Refusal =>
  new Refusal(409, 'policy_changed', 'This payee has been changed meanwhile. Review it again.');

async function resolve({
  services,
  caller,
  fields,
}: Visit): Promise<{ agent: Agent; intent: ClassicIntent | null }> {
  const agent = await reachAgent(services, caller, parseForm(formSchema, fields).agent);
  const request = onNetwork(services.config.networkPassphrase, () =>
    parseForm(classicIntentSchema, requestFrom(fields)),
  );
  return { agent, intent: resolveIntent(await readPolicy(services.db.sql, agent), request) };
}

function decisionNotice({ result, message, wouldFail }: Check): Content {
  if (result === 'deny') return notice('bad', 'This would be denied', message);
  if (wouldFail && isUncertain(wouldFail)) return forecastNotice(wouldFail);
  if (wouldFail) return notice('bad', 'This would fail', wouldFail.message);
  return result === 'allow'
    ? notice('info', 'It needs no approval', 'Once the ledger has it, it cannot be undone.')
    : notice('warn', 'It will wait for approval');
}

/** What the person would pay a second time. */
async function duplicateOf(
  { services, now }: Visit,
  agent: Agent,
  intent: ClassicIntent,
): Promise<StoredIntent | undefined> {
  const { sql } = services.db;
  return findDuplicate(sql, { agentId: agent.id, policy: await readPolicy(sql, agent), now }, intent);
}

const alreadySent = ({ id, status, createdAt }: StoredIntent, now: Date): Content =>
  notice(
    'warn',
    'This payment was already asked for',
    html`The same amount to the same payee, ${relative(createdAt, now)}: ${badge(status)}
      <a href="/intents/${id}">See that payment</a>`,
  );

function sendButton({ result }: Decision, duplicate: StoredIntent | undefined): Content {
  if (result === 'deny') return null;
  if (!duplicate) return button(result === 'allow' ? 'Send it' : 'Ask for approval', 'primary');
  const label = duplicate.status === 'rejected' ? 'Ask again' : 'Pay it a second time';
  return html`<button class="button danger" name="payAgainAfter" value="${duplicate.id}">${label}</button>`;
}

async function review(visit: Visit): Promise<View | Response> {
  const { services, caller, fields, now } = visit;
  const { sql } = services.db;
  const { agent, intent } = await resolve(visit);
  // Back and reload send the first form again, with the key that it had.
  const idempotencyKey = keyOfForm(visit) ?? services.runtime.newId('web');
  const sent = await findByIdempotencyKey(sql, agent.id, ownKey(idempotencyKey));
  if (sent) return goTo(visit, `/intents/${sent.id}`);

  const decision = await checkIntent(services, agent.id, caller, requestFrom(fields));
  if (!intent) throw changedMeanwhile();
  const risks = await findRisks(sql, await readHistory(sql, caller), {
    agent,
    intent,
    untrustedValues: null,
  });
  const duplicate = await duplicateOf(visit, agent, intent);
  const reasons = await reasonsToAsk(services, agent, { intent, decision, untrustedValues: null });
  const send = form(
    visit,
    '/pay',
    hidden('draft', link('', fields)),
    hidden('reviewed', reviewHash(intent)),
    hidden('idempotencyKey', idempotencyKey),
    html`<div class="actions">
      ${sendButton(decision, duplicate)}
      <button class="button" formaction="/pay/edit">Change it</button>
    </div>`,
  );
  return {
    title: 'Review',
    section: 'pay',
    body: html`<div class="stack narrow">
      ${heading('Review', !duplicate && 'Nothing has been sent yet.')}${duplicate && alreadySent(duplicate, now)}
      ${effectCard({ title: 'What will happen', agent, intent: await withPayeeName(sql, agent, intent), reasons, risks })}
      ${(intent.reason ?? intent.reference) && claimsCard(intent, [], caller.subject)}${decisionNotice(decision)}${send}
    </div>`,
  };
}

async function submit(
  visit: Visit,
  { reviewed, idempotencyKey: given, payAgainAfter }: Fields,
): Promise<View | Response> {
  const { services, caller, fields } = visit;
  const { agent, intent } = await resolve(visit);
  const idempotencyKey = ownKey(parseOrRefuse(idSchema, given, 'invalid_request'));
  const sent = await findByIdempotencyKey(services.db.sql, agent.id, idempotencyKey);
  if (sent) return goTo(visit, `/intents/${sent.id}`);
  if (!intent || reviewHash(intent) !== reviewed) throw changedMeanwhile();

  const job = { agentId: agent.id, caller, input: requestFrom(fields), idempotencyKey };
  if (intent.type === 'trustline') {
    const { id } = await new TransactionPipeline(services).execute({ ...job, kind: 'new' });
    return goTo(visit, `/intents/${id}`);
  }
  const placed = await payOnce(services, { ...job, payAgainAfter });
  if (placed.intent.idempotencyKey === idempotencyKey) return goTo(visit, `/intents/${placed.intent.id}`);
  if (intent.reference !== undefined && placed.intent.reference === intent.reference) {
    const detail = placed.detail ?? 'This payment was already asked for, with this reference.';
    throw new Refusal(409, 'duplicate_reference', `${detail} Nothing was sent.`);
  }
  // The same payment was made while this page was open, and the review now says so.
  return review(visit);
}

export const payPages: PageRoute[] = [
  {
    method: 'GET',
    path: '/pay',
    roles: OWNER,
    query: ['agent', 'type'],
    handle: (visit) => payForm(withDraft(visit)),
  },
  { method: 'POST', path: '/pay/review', roles: OWNER, handle: review, page: '/pay' },
  {
    method: 'POST',
    path: '/pay/edit',
    roles: OWNER,
    page: '/pay',
    handle: (visit) => payForm(withDraft(visit)),
  },
  {
    method: 'POST',
    path: '/pay',
    roles: OWNER,
    handle: (visit) => submit(withDraft(visit), visit.fields),
    page: '/pay',
  },
];
