import { batchView, cancelBatch, listBatches } from '../../batches/batches.ts';
import { retryBatch } from '../../batches/retry.ts';
import { Refusal } from '../../core/refusal.ts';
import { INTENT_STATUSES, type IntentStatus } from '../../core/status.ts';
import { findApproval } from '../../db/approvals.ts';
import type { Batch } from '../../db/schema/batches.ts';
import { agentChoices } from '../../db/scope.ts';
import { reachAgent, reachBatch } from '../../http/context.ts';
import { BATCH_STATUSES, type BatchStatus, type BatchView, type RowFault } from '../../wire/batches.ts';
import { cameFrom, thisList } from '../back.ts';
import { counted, moment, sentenceCase } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { DECIDERS, done, link, OWNER, type PageRoute, type View, type Visit } from '../page.ts';
import { batchRow, rowName, ROWS, ROWS_QUERY, rowsSection, totalCard } from '../parts/batch.ts';
import {
  announced,
  backTo,
  badge,
  card,
  command,
  empty,
  heading,
  listCard,
  toneOf,
} from '../parts/blocks.ts';
import { button, checkbox, confirmation } from '../parts/forms.ts';
import { votesOf } from '../parts/gates.ts';
import { askerOf, reviewLabel, saysCard } from '../parts/intent.ts';
import { readPage, type StatusFilter, statusList } from '../parts/lists.ts';
import { bar } from '../parts/meters.ts';
import { batchOutcome } from '../parts/outcome.ts';

const PAGE_SIZE = 25;

async function results(visit: Visit, { agent, status }: StatusFilter<BatchStatus>): Promise<Content> {
  const { services, caller } = visit;
  const { data, pager } = await readPage(visit, PAGE_SIZE, (page) =>
    listBatches(services.db.sql, caller, { ...page, agentId: agent, status }),
  );
  const names = new Map(await agentChoices(services.db.sql, caller));
  const rows = [];
  for (const batch of data) {
    const { counts, count, waiting } = await batchView(services.db.sql, batch);
    const row = batchRow(batch, names.get(batch.agentId) ?? '', thisList(visit));
    const started = batch.status === 'running' || batch.status === 'done' || counts.confirmed > 0;
    const paid = `${counts.confirmed.toLocaleString('en-US')} of ${count.toLocaleString('en-US')} paid`;
    rows.push({ ...row, detail: [row.detail, started && html`<div>${paid}. ${waiting?.message}</div>`] });
  }
  const none = empty('pay', (agent ?? status) ? 'Nothing matches' : 'No batches yet', [
    'Pay a whole spreadsheet with one approval: ',
    command('purser pay --file'),
  ]);
  return [listCard('Newest first', rows, none), pager];
}

function progress({ address: { query } }: Visit, { id, counts }: BatchView): Html {
  const order = new Set<IntentStatus>(['confirmed', 'submitted', 'signing', 'queued', ...INTENT_STATUSES]);
  const some = [...order].filter((status) => counts[status] > 0);
  return html`${bar(some.map((status) => [toneOf(status), BigInt(counts[status])]))}
    <ul class="legend">
      ${some.map(
        (status) =>
          html`<li class="${toneOf(status)}">
            <span class="grow"
              ><a href="${link(`/batches/${id}`, { status, list: query.list })}#${ROWS}"
                >${sentenceCase(status)}</a
              ></span
            >
            <span class="figure">${counts[status].toLocaleString('en-US')}</span>
          </li>`,
      )}
    </ul>`;
}

function actions(visit: Visit, { id, status, approvalId, counts }: BatchView): Content {
  const owner = visit.caller.role === 'owner';
  const failed = counts.failed + counts.denied;
  return [
    status === 'awaiting_approval' &&
      html`<a class="button primary" href="/approvals/${approvalId}">${reviewLabel(visit)}</a>`,
    owner &&
      failed > 0 &&
      confirmation(
        visit,
        { summary: `Retry ${counted(failed, 'failed row')}…`, action: `/batches/${id}/retry` },
        html`<p>They become a new batch, which is judged and approved afresh. No row is retried twice.</p>`,
        checkbox('skip', 'Leave out any that would be refused'),
        button('Send them again', 'primary'),
      ),
    owner &&
      (status === 'awaiting_approval' || status === 'running') &&
      confirmation(
        visit,
        { summary: status === 'running' ? 'Cancel the rest…' : 'Cancel…', action: `/batches/${id}/cancel` },
        html`<p>Rows that are not yet signed will never be paid. Those that are signed go on.</p>`,
        button('Yes, cancel them', 'danger'),
      ),
  ];
}

async function show(visit: Visit): Promise<View> {
  const { services, caller, id } = visit;
  const { sql } = services.db;
  const batch = await reachBatch(services, caller, id);
  const agent = await reachAgent(services, caller, batch.agentId);
  const view = await batchView(sql, batch);
  const approval = await findApproval(sql, batch.approvalId);
  return {
    title: 'Batch',
    section: 'activity',
    body: [
      backTo(...cameFrom(visit, '/batches')),
      heading(html`Batch ${badge(batch.status)}`, html`${words(agent.name)} · ${moment(batch.createdAt)}`),
      announced(batchOutcome(view, visit.hold !== null)),
      html`<div class="columns">
        <div class="stack">
          ${totalCard('What was asked for', agent, view, [
            [
              'Retries',
              batch.retryOf && html`<a href="/batches/${batch.retryOf}">An earlier batch’s failed rows</a>`,
            ],
            ['Decisions', approval && approval.votes.length > 0 && votesOf(approval)],
            ['Batch', html`<code>${id}</code>`],
          ])}
        </div>
        <div class="stack">
          ${card('Progress', progress(visit, view))} ${actions(visit, view)} ${saysCard(view, askerOf(batch))}
        </div>
      </div>`,
      await rowsSection(visit, batch),
    ],
  };
}

const NAMED_FAULTS = 5;

async function retry({ services, caller, fields }: Visit, batch: Batch): Promise<Batch> {
  try {
    return await retryBatch(services, batch, caller);
  } catch (error) {
    const faults = error instanceof Refusal && (error.extras.rows as RowFault[] | undefined);
    if (!faults || faults.length === 0) throw error;
    if (fields.skip)
      return retryBatch(
        services,
        batch,
        caller,
        faults.map(({ index }) => index),
      );
    const named = faults.slice(0, NAMED_FAULTS).map(({ index, detail }) => `${rowName(index)}: ${detail}`);
    const detail = `Nothing was sent, as ${counted(faults.length, 'row')} would be refused. ${named.join(' ')}`;
    throw new Refusal(error.status, error.code, detail);
  }
}

export const batchPages: PageRoute[] = [
  statusList(
    { path: '/batches', roles: DECIDERS },
    { title: 'Batches', lead: 'Many payments, judged and approved as one.', section: 'activity' },
    BATCH_STATUSES,
    results,
  ),
  { method: 'GET', path: '/batches/:id', roles: DECIDERS, query: [...ROWS_QUERY, 'list'], handle: show },
  {
    method: 'POST',
    path: '/batches/:id/cancel',
    roles: OWNER,
    page: '/batches/:id',
    async handle(visit) {
      const { services, caller, id } = visit;
      await cancelBatch(services, await reachBatch(services, caller, id), caller);
      return done(visit, 'batch_cancelled');
    },
  },
  {
    method: 'POST',
    path: '/batches/:id/retry',
    roles: OWNER,
    page: '/batches/:id',
    async handle(visit) {
      const { id } = await retry(visit, await reachBatch(visit.services, visit.caller, visit.id));
      return done(visit, 'batch_retried', `/batches/${id}`);
    },
  },
];
