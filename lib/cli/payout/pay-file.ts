import { stat, writeFile } from 'node:fs/promises';
import { ApiError, type Batch, type BatchCheck, type Intent } from '../../client/index.ts';
import { describeBatch } from '../../wire/batches.ts';
import { reviewLines } from '../batch-text.ts';
import {
  exitCodeOfRows,
  followBatch,
  type Patience,
  tallyOf,
  tellNext,
  unpaidLines,
} from '../batch-outcome.ts';
import { CommandError, EXIT } from '../exit.ts';
import { shortAsset } from '../intent-text.ts';
import type { Session } from '../session.ts';
import { fields, quoted } from '../text.ts';
import { chooseReference, Earlier } from './earlier.ts';
import { type Defaults, type LineFault, readPayoutFile, type Row } from './file.ts';
import { faultText, type Plan, planPayout } from './plan.ts';
import { type Result, resultsPath, writeResults } from './results.ts';

export interface FileOptions {
  file: string;
  agent?: string;
  asset?: string;
  memoType: Defaults['memoType'];
  decimalMark?: 'point' | 'comma';
  reference?: string;
  reason?: string;
  tag?: Record<string, string>;
  createAccount?: boolean;
  allowRepeats?: boolean;
  results?: string;
  check?: boolean;
  yes?: boolean;
}

const MAX_FAULTS_SHOWN = 50;
const MARKS = { point: '.', comma: ',' } as const;

function refusal(session: Session, path: string, found: LineFault[]): CommandError {
  const faults = found.toSorted((a, b) => a.line - b.line);
  for (const { line, detail } of faults.slice(0, MAX_FAULTS_SHOWN))
    session.complain(`${path}, line ${line}: ${detail}`);
  session.show({ error: { code: 'bad_rows', rows: faults } }, []);
  const count = faults.length === 1 ? '1 line needs' : `${faults.length} lines need`;
  const more = faults.length > MAX_FAULTS_SHOWN ? ': --json lists them all' : '';
  return new CommandError(`Nothing was sent. ${count} correcting${more}.`);
}

function preview(reference: string, rows: Row[], ignored: string[], plan: Plan, check: BatchCheck): string[] {
  const { fresh, sent } = plan;
  const asks = check.result === 'requires_approval' || check.rule === 'approval_threshold';
  return [
    ...fields({
      Payout: quoted(reference),
      'Sent before': sent.size > 0 ? `${tallyOf([...sent.values()])}: not sent again` : null,
      'To send': fresh.length > 0 ? describeBatch(check, (asset) => asset) : 'nothing',
      Approval: fresh.length > 0 && asks ? `one for all, by the rule ${check.rule}` : null,
      'Columns not read': ignored.map(quoted).join(', ') || null,
    }),
    ...(sent.size > 0 ? ['If this is a new payout, give it a new --reference.'] : []),
    ...reviewLines(check, { line: ({ index }) => rows[index]?.line }),
  ];
}

/** Before anything is sent. */
async function ensureWritable(path: string, source: string): Promise<void> {
  await writeFile(path, '', { flag: 'a' });
  const [results, file] = await Promise.all([stat(path), stat(source)]);
  if (results.ino === file.ino && results.dev === file.dev)
    throw new CommandError('--results must not be the file that is paid.', EXIT.usage);
}

/** Follows whatever pays the file's rows, from this run or an earlier one, and reads how each stands. */
async function follow(
  session: Session,
  agentId: string,
  byLine: Map<number, Intent>,
  patience: Patience,
): Promise<{ batches: Batch[]; results: Result[] }> {
  const batches: Batch[] = [];
  for (const id of new Set([...byLine.values()].flatMap(({ batchId }) => batchId ?? [])))
    batches.push(await followBatch(session, id, patience));
  const now = new Earlier(session.client, agentId);
  const results: Result[] = [];
  for (const [line, { id }] of [...byLine].toSorted(([a], [b]) => a - b))
    results.push({ line, intent: await now.intent(id) });
  return { batches, results };
}

export async function payFile(
  session: Session,
  options: FileOptions,
  patience: () => Patience,
): Promise<void> {
  const { client } = session;
  const { file: path, reason, tag: tags, createAccount, memoType, decimalMark } = options;
  const agentId = await session.agentId(options.agent);
  const asset = options.asset ?? (await session.onlyAsset(agentId));
  const mark = decimalMark && MARKS[decimalMark];
  const { rows, faults, ignored } = await readPayoutFile(path, { asset, memoType, mark });
  if (rows.length === 0) throw refusal(session, path, faults);

  const earlier = new Earlier(client, agentId);
  const reference = options.reference ?? (await chooseReference(earlier, rows));
  const batchOf = (some: Row[]): Parameters<typeof client.batches.check>[1] => ({
    payments: some.map(({ payment }) => ({ ...payment, tags, createAccount })),
    reference,
    reason,
    refuseRepeats: !options.allowRepeats,
  });
  const check = await client.batches.check(agentId, batchOf(rows));
  const plan = await planPayout(earlier, reference, rows, check);
  if (faults.length + plan.faults.length > 0) throw refusal(session, path, [...faults, ...plan.faults]);

  const lines = preview(reference, rows, ignored, plan, check);
  if (options.check) {
    if (plan.fresh.length > 0 && check.wouldFail) session.exitCode = EXIT.notPaid;
    const payments = plan.fresh.map(({ line, payment }) => ({ line, ...payment }));
    const { count, totals, shortfalls, failing, warnings, unchecked } = check;
    const byLine = <Item extends { index: number }>({ index, ...item }: Item): object => ({
      line: rows[index]?.line,
      ...item,
    });
    const review = { shortfalls, failing: failing.map(byLine), warnings: warnings.map(byLine), unchecked };
    return session.show(
      { reference, count, totals, sentBefore: [...plan.sent.keys()], ...review, payments },
      lines,
    );
  }
  session.tell([...lines, '']);
  if (plan.fresh.length > 0) await session.confirm(`Send ${describeBatch(check, shortAsset)}?`, options.yes);
  const out = options.results ?? resultsPath(path, reference);
  await ensureWritable(out, path);

  const byLine = new Map(plan.sent);
  if (plan.fresh.length > 0) {
    session.tell('If this is interrupted, run the same command again: nobody is paid twice.');
    const lineOf = (index: number): number => plan.fresh[index]?.line ?? 0;
    const batch = await client.batches.create(agentId, batchOf(plan.fresh)).catch((error: unknown) => {
      if (!(error instanceof ApiError) || !error.rows) throw error;
      if (error.rows.some(({ code, intentId }) => code === 'duplicate_reference' && intentId)) return null;
      const late = error.rows.map((fault) => ({ line: lineOf(fault.index), detail: faultText(fault) }));
      throw refusal(session, path, late);
    });
    if (!batch) {
      session.tell(['Another run has just sent some of these rows.', '']);
      return payFile(session, options, patience);
    }
    for (const intent of await earlier.rowsOf(batch.id)) byLine.set(lineOf(intent.batchIndex ?? 0), intent);
  }

  const { batches, results } = await follow(session, agentId, byLine, patience());
  await writeResults(out, results);
  const intents = results.map(({ intent }) => intent);
  session.exitCode = exitCodeOfRows(intents);
  session.show({ reference, batches, results: out, rows: results }, [
    ...fields({
      Rows: tallyOf(intents),
      Batch: batches.map(({ id }) => id).join(', ') || null,
      Results: out,
    }),
    ...unpaidLines(
      'line',
      results.map(({ line, intent }) => [line, intent]),
    ),
  ]);
  if (session.exitCode === EXIT.ok) return;
  for (const batch of batches) tellNext(session, batch);
  const again = options.reference === undefined ? ` with --reference ${quoted(reference)}` : '';
  session.tell(
    `Run this again${again} to send what has failed, corrected or not, and to update the results.`,
  );
}
