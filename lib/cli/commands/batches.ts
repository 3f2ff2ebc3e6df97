import { type Command, InvalidArgumentError, Option } from 'commander';
import { ApiError, type Batch, type BatchStatus, type Intent } from '../../client/index.ts';
import { INTENT_STATUSES, type IntentStatus } from '../../core/status.ts';
import { BATCH_STATUSES, describeBatch } from '../../wire/batches.ts';
import {
  countsText,
  exitCodeOfCounts,
  followBatch,
  patienceOf,
  tellNext,
  unpaidLines,
} from '../batch-outcome.ts';
import { some } from '../batch-text.ts';
import { CommandError } from '../exit.ts';
import { INTENT_COLUMNS, shortAsset } from '../intent-text.ts';
import { type AgentOption, agentOption, type LimitOption, limitOption, waitOption } from '../options.ts';
import type { Session } from '../session.ts';
import { fields, quoted } from '../text.ts';

/** People count rows from 1, and the API from 0. */
const rowOf = ({ batchIndex }: Intent): number => (batchIndex ?? 0) + 1;

function indexesOf(text: string): number[] {
  if (!/^[1-9]\d*(?:,[1-9]\d*)*$/.test(text))
    throw new InvalidArgumentError('It must be rows, such as 3,17.');
  return text.split(',').map((row) => Number(row) - 1);
}

async function showBatch(session: Session, batch: Batch): Promise<void> {
  const unpaid: Intent[] = [];
  for (const status of (['failed', 'denied', 'dead_letter'] as const).filter(
    (each) => batch.counts[each] > 0,
  ))
    for await (const row of session.client.batches.intents(batch.id, { status })) unpaid.push(row);
  session.show({ ...batch, unpaid }, [
    ...fields({
      Batch: batch.id,
      Status: batch.status,
      Agent: batch.agentId,
      Pays: describeBatch(batch, (asset) => asset),
      Rows: countsText(batch.counts),
      Reference: quoted(batch.reference),
      Reason: quoted(batch.reason),
      Approval: batch.approvalId,
      'Retry of': batch.retryOf,
      Created: batch.createdAt,
    }),
    ...unpaidLines(
      'row',
      unpaid.map((row) => [rowOf(row), row]),
    ),
  ]);
  tellNext(session, batch);
}

async function showOutcome(session: Session, batch: Batch): Promise<void> {
  session.exitCode = exitCodeOfCounts(batch.counts);
  await showBatch(session, batch);
}

export function addBatchCommands(program: Command, session: Session): void {
  const batches = program
    .command('batches')
    .description('list, follow, cancel and retry what "pay --file" sent');

  batches
    .command('list')
    .description('newest first')
    .addOption(agentOption())
    .addOption(new Option('--status <status>', 'only these').choices(BATCH_STATUSES))
    .option('--reference <text>', 'only those of this payout')
    .addOption(limitOption())
    .action(
      ({
        agent,
        status,
        reference,
        limit,
      }: AgentOption & LimitOption & { status?: BatchStatus; reference?: string }) =>
        session.showList(session.client.batches.list({ agentId: agent, status, reference }), limit, {
          id: (row) => row.id,
          created: (row) => row.createdAt,
          status: (row) => row.waiting?.code ?? row.status,
          reference: (row) => quoted(row.reference),
          paid: (row) => row.counts.confirmed,
          of: (row) => describeBatch(row, shortAsset),
        }),
    );

  batches
    .command('show <id>')
    .description('show one, and why any rows failed')
    .action(async (id: string) => showBatch(session, await session.client.batches.get(id)));

  batches
    .command('rows <id>')
    .description('its payments, in order')
    .addOption(new Option('--status <status>', 'only these').choices(INTENT_STATUSES))
    .option('--search <words>', 'of a payee, address, amount, memo, reference or reason')
    .addOption(limitOption())
    .action(
      (id: string, { status, search, limit }: LimitOption & { status?: IntentStatus; search?: string }) =>
        session.showList(session.client.batches.intents(id, { status, search }), limit, {
          row: rowOf,
          ...INTENT_COLUMNS,
        }),
    );

  batches
    .command('wait <id>')
    .description('wait until every row has ended, through its approval too')
    .addOption(waitOption(600))
    .action(async (id: string, _, command: Command) =>
      showOutcome(session, await followBatch(session, id, { ...patienceOf(command), throughRest: true })),
    );

  batches
    .command('cancel <id>')
    .description('cancel the rows that are not yet signed')
    .action(async (id: string) => showBatch(session, await session.client.batches.cancel(id)));

  batches
    .command('retry <id>')
    .description('send its failed and denied rows again, as a new batch')
    .option('--except <rows>', 'leave out these rows, such as 3,17', indexesOf)
    .addOption(waitOption(600))
    .action(async (id: string, { except }: { except?: number[] }, command: Command) => {
      const retry = await session.client.batches.retry(id, { except }).catch((error: unknown) => {
        if (!(error instanceof ApiError) || !error.rows) throw error;
        const rows = error.rows.map(({ index, detail }) => ({ row: index + 1, detail }));
        session.show({ error: { code: error.code, rows } }, []);
        session.tell(some('Refused:', rows, { row: ({ row }) => row, why: ({ detail }) => detail }));
        const all = [...(except ?? []).map((index) => index + 1), ...rows.map(({ row }) => row)];
        throw new CommandError(`Nothing was sent. To retry the rest, add --except ${all.join(',')}`);
      });
      await showOutcome(session, await followBatch(session, retry.id, patienceOf(command)));
    });
}
