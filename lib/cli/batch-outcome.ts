import type { Command } from 'commander';
import type { Batch, Intent } from '../client/index.ts';
import { INTENT_STATUSES, type IntentStatus, isFinal } from '../core/status.ts';
import { some } from './batch-text.ts';
import { EXIT } from './exit.ts';
import type { Session } from './session.ts';
import { quoted } from './text.ts';

type Counts = Partial<Batch['counts']>;

export interface Patience {
  deadline: number;
  /** Also while it waits for a person or for funds. */
  throughRest: boolean;
}

const BAR_WIDTH = 30;
const REDRAW_MS = 1000;
const DEFAULT_WAIT_MS = 600_000;

/** Whoever gives `--wait` means to wait, whatever for. */
export function patienceOf(command: Command): Patience {
  const throughRest = command.getOptionValueSource('wait') !== 'default';
  const ms = throughRest ? command.getOptionValue('wait') * 1000 : DEFAULT_WAIT_MS;
  return { deadline: Date.now() + ms, throughRest };
}

const sum = (counts: Counts, which: (status: IntentStatus) => boolean): number =>
  INTENT_STATUSES.filter(which).reduce((total, status) => total + (counts[status] ?? 0), 0);

function countsOf(rows: Intent[]): Counts {
  const counts: Counts = {};
  for (const { status } of rows) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

export const countsText = (counts: Counts): string =>
  INTENT_STATUSES.flatMap((status) => (counts[status] ? `${counts[status]} ${status}` : [])).join(', ');

export const tallyOf = (rows: Intent[]): string => countsText(countsOf(rows));

export function exitCodeOfCounts(counts: Counts): number {
  if (sum(counts, (status) => !isFinal(status)) > 0) return EXIT.waiting;
  return sum(counts, (status) => status !== 'confirmed') > 0 ? EXIT.notPaid : EXIT.ok;
}

export const exitCodeOfRows = (rows: Intent[]): number => exitCodeOfCounts(countsOf(rows));

export const unpaidLines = (heading: string, rows: [number, Intent][]): string[] =>
  some(
    'Not paid:',
    rows.filter(([, { status }]) => status === 'failed' || status === 'denied' || status === 'dead_letter'),
    {
      [heading]: ([place]) => place,
      amount: ([, { intent }]) => intent.amount,
      to: ([, { intent }]) => quoted(intent.payee) ?? intent.destination,
      why: ([, { error, status }]) => error?.message ?? status,
    },
  );

function restOf({ status, approvalId, waiting }: Batch): string | undefined {
  if (status === 'awaiting_approval')
    return `It waits for an approver: purser approvals approve ${approvalId}`;
  return waiting ? `It waits: ${waiting.message}` : undefined;
}

export function tellNext(session: Session, batch: Batch): void {
  const { id, counts } = batch;
  if (exitCodeOfCounts(counts) === EXIT.waiting)
    session.tell([restOf(batch) ?? 'It is being paid.', `Follow it with: purser batches wait ${id}`]);
  else if (counts.failed + counts.denied > 0)
    session.tell(`Once the cause is put right, retry the failed rows with: purser batches retry ${id}`);
}

/** Rows that were signed before it was cancelled still land. */
const isMoving = ({ status, counts }: Batch): boolean =>
  status === 'running' ||
  status === 'awaiting_approval' ||
  counts.queued + counts.signing + counts.submitted > 0;

/** A bar that is redrawn on a terminal. Elsewhere, a line for each change. */
export async function followBatch(session: Session, id: string, patience: Patience): Promise<Batch> {
  const { stderr } = session.host;
  const { deadline, throughRest } = patience;
  const until = throughRest ? 'final' : 'rest';
  let [batch, drawn, told] = [await session.client.batches.get(id), '', ''];
  const endBar = (): unknown => drawn && stderr.isTTY && stderr.write('\n');
  try {
    for (;;) {
      const rest = restOf(batch);
      const isOver = !isMoving(batch) || Date.now() >= deadline || (rest && !throughRest);
      if (isOver && !drawn) return batch;
      if (rest && rest !== told && !isOver) {
        endBar();
        session.tell((told = rest));
        drawn = '';
      }
      const ended = sum(batch.counts, isFinal);
      const filled = '#'.repeat(Math.floor((BAR_WIDTH * ended) / batch.count));
      const bar = `[${filled.padEnd(BAR_WIDTH, '-')}] ${ended} of ${batch.count}, ${batch.counts.confirmed} paid`;
      if (bar !== drawn) stderr.write(stderr.isTTY ? `\r${bar}` : `${bar}\n`);
      drawn = bar;
      if (isOver) return batch;
      const timeoutMs = Math.min(rest ? 5 * REDRAW_MS : REDRAW_MS, deadline - Date.now());
      batch = await session.client.batches.wait(id, { until, timeoutMs });
    }
  } finally {
    endBar();
  }
}
