import * as z from 'zod';
import { ApiError, type Batch, type BatchInput, PurserError, type RowFault } from '../client/index.ts';
import { hashOf } from '../core/hash.ts';
import { idSchema } from '../core/text.ts';
import type { Guard } from '../model/guard/guard.ts';
import { decisionSchema } from '../policy/decision.ts';
import { BATCH_STATUSES, type BatchStatus } from '../wire/batches.ts';
import { paymentInput } from './payment-tools.ts';
import { MAX_WAIT_SECONDS, PAYS, READS, type Tool, tool, waitSeconds, type Wallet } from './tool.ts';
import { failureView, failureViewSchema, framed } from './views.ts';

/** Of any one list, so that a reply leaves room in a model's context. */
const MAX_LISTED = 20;

const batchInput = z.strictObject({
  payments: z.array(
    paymentInput.omit({ uri: true, payAgainAfter: true }).required({ destination: true, amount: true }),
  ),
  reason: z.string().optional().describe('Why, for the person who approves it.'),
  reference: z
    .string()
    .optional()
    .describe('The user’s name for this payout, if any. Under it each payee is paid once.'),
  payAgainAfter: idSchema
    .optional()
    .describe('Only to pay the same amounts once more: the id of the batch that paid them.'),
});

const amounts = z.record(z.string(), z.string());
const rowsSchema = z.array(z.object({ index: z.int(), code: z.string(), detail: framed }));

const batchOutput = z.object({
  advice: z.string(),
  batch: z
    .object({
      id: z.string(),
      status: z.enum(BATCH_STATUSES),
      totals: amounts,
      counts: z.record(z.string(), z.int()),
      waiting: failureViewSchema,
    })
    .nullable()
    .describe('Null if this call admitted nothing.'),
  rows: rowsSchema.describe('The first rows that were refused or have failed. An index counts from 0.'),
});
type Output = z.output<typeof batchOutput>;

const ADVICE: Record<BatchStatus, string> = {
  awaiting_approval: 'A person must approve it. Do not send it again: use get_batch to follow it.',
  running: 'It is being paid. Do not send it again: use get_batch to follow it.',
  done: 'It has finished. Only the confirmed rows were paid. Once the cause is put right, retry_batch pays those that failed.',
  rejected: 'A person rejected it. Do not send it again, split it or reword it: tell the user.',
  expired: 'Nobody approved it in time. Ask the user before you send it again.',
  cancelled: 'It was cancelled. Rows that had been signed are still paid.',
};

const rowViews = (guard: Guard, rows: RowFault[]): Output['rows'] =>
  rows
    .slice(0, MAX_LISTED)
    .map(({ index, code, detail }) => ({ index, code, detail: guard.wrapUntrustedContent(detail, 'error') }));

async function report(
  { client, guard }: Wallet,
  known: Batch,
  seconds: number,
  signal: AbortSignal,
): Promise<Output> {
  const rows: RowFault[] = [];
  let batch = known;
  try {
    if (seconds > 0) batch = await client.batches.wait(known.id, { timeoutMs: seconds * 1000, signal });
    for (const status of (['failed', 'denied'] as const).filter((each) => batch.counts[each] > 0)) {
      const { data } = await client.batches.intents(batch.id, { status }).page({ limit: MAX_LISTED });
      for (const { batchIndex: index = 0, error } of data)
        rows.push({ index, code: error?.code ?? status, detail: error?.message ?? '' });
    }
  } catch (error) {
    // It was admitted, so no error from here on may pass for a batch that was not.
    if (!(error instanceof PurserError)) throw error;
  }
  const { id, status, totals, waiting } = batch;
  const counts = Object.fromEntries(Object.entries(batch.counts).filter(([, count]) => count > 0));
  return {
    advice: waiting
      ? 'It is waiting, for the cause in `waiting`. Do not send it again: tell the user.'
      : ADVICE[status],
    batch: { id, status, totals, counts, waiting: failureView(guard, waiting) },
    rows: rowViews(guard, rows),
  };
}

async function admit(
  wallet: Wallet,
  sending: Promise<Batch>,
  seconds: number,
  signal: AbortSignal,
): Promise<Output> {
  const sent = await sending.catch((error: unknown) => {
    if (error instanceof ApiError && error.rows) return error.rows;
    throw error;
  });
  if (!Array.isArray(sent)) return report(wallet, sent, seconds, signal);
  const repeated = sent.find(({ intentId }) => intentId)?.intentId;
  const earlier = repeated && (await wallet.client.intents.get(repeated)).batchId;
  const advice = earlier
    ? `This call paid NOTHING: it repeats rows of the batch ${earlier}, which get_batch shows. Leave those out. Only if the user wants them paid once more, give payAgainAfter.`
    : `This call paid NOTHING: ${sent.length} of its rows are at fault. Do not split, reword or reroute a denied row: tell the user.`;
  return { advice, batch: null, rows: rowViews(wallet.guard, sent) };
}

const waiting = { waitSeconds: waitSeconds.default(MAX_WAIT_SECONDS) };
const isError = ({ batch, rows }: Output): boolean => batch === null || rows.length > 0;

export const BATCH_TOOLS: Tool[] = [
  tool({
    name: 'pay_batch',
    title: 'Pay many',
    description:
      'Sends many payments of real money, with one approval if their total needs one. All are admitted or none is. Use check_batch first. ' +
      'Repeating a call is safe: a row with the payee, asset and amount of a payment of the last 24 hours refuses the batch.',
    annotations: PAYS,
    input: batchInput.extend(waiting),
    output: batchOutput,
    async run(wallet, { payAgainAfter, waitSeconds: seconds, ...input }, signal) {
      const { client, agentId } = wallet;
      const after = payAgainAfter && (await client.batches.get(payAgainAfter)).id;
      // Once more means once: whatever else is sent after that batch meets this key.
      const idempotencyKey = after && hashOf('purser/batch-again/1', after);
      const body = { ...input, refuseRepeats: !after } as BatchInput;
      return admit(wallet, client.batches.create(agentId, body, { idempotencyKey }), seconds, signal);
    },
    isError,
  }),
  tool({
    name: 'check_batch',
    title: 'Check many payments',
    description:
      'Gives a batch’s totals, the policy’s decision, any lack of funds, and the rows that are at fault or would fail. Pays and reserves nothing.',
    annotations: READS,
    input: batchInput,
    output: decisionSchema.pick({ result: true, rule: true }).extend({
      totals: amounts,
      wouldFail: failureViewSchema,
      badRows: z.int(),
      rows: rowsSchema.describe('The first of them.'),
      warnings: rowsSchema.describe('The most unusual rows. Show them to the user.'),
    }),
    async run({ client, agentId, guard }, { payAgainAfter, ...input }) {
      const check = await client.batches.check(agentId, {
        ...input,
        refuseRepeats: !payAgainAfter,
      } as BatchInput);
      const { result, rule, totals, wouldFail, warnings } = check;
      const bad = [...check.rows, ...check.failing];
      const lists = { rows: rowViews(guard, bad), warnings: rowViews(guard, warnings) };
      return {
        result,
        rule,
        totals,
        wouldFail: failureView(guard, wouldFail),
        badRows: bad.length,
        ...lists,
      };
    },
  }),
  tool({
    name: 'get_batch',
    title: 'Get a batch’s status',
    description:
      'Counts a batch’s rows by status, and says why any failed. With waitSeconds it waits while it is being paid.',
    annotations: READS,
    input: z.strictObject({ id: idSchema, waitSeconds: waitSeconds.default(0) }),
    output: batchOutput,
    run: async (wallet, { id, waitSeconds: seconds }, signal) =>
      report(wallet, await wallet.client.batches.get(id), seconds, signal),
  }),
  tool({
    name: 'retry_batch',
    title: 'Retry a batch’s failed rows',
    description:
      'Sends a batch’s failed and denied rows as a new batch. Repeating the call pays nothing more.',
    annotations: PAYS,
    input: z.strictObject({
      id: idSchema,
      except: z.array(z.int()).optional().describe('Indexes of rows to leave out.'),
      ...waiting,
    }),
    output: batchOutput,
    run: (wallet, { id, except, waitSeconds: seconds }, signal) =>
      admit(wallet, wallet.client.batches.retry(id, { except }), seconds, signal),
    isError,
  }),
  tool({
    name: 'cancel_batch',
    title: 'Cancel a batch',
    description: 'Cancels the rows of a batch that are not yet signed.',
    annotations: { ...PAYS, openWorldHint: false },
    input: z.strictObject({ id: idSchema }),
    output: batchOutput,
    run: async (wallet, { id }, signal) => report(wallet, await wallet.client.batches.cancel(id), 0, signal),
  }),
];
