import * as z from 'zod';
import { onNetwork } from '../../core/asset.ts';
import { parseOrRefuse, Refusal, refuseSecrets } from '../../core/refusal.ts';
import { MAX_BATCH_ROWS } from '../../kinds/batch.ts';
import { type PaymentIntent, paymentSchema } from '../../kinds/payment.ts';
import { planOf } from '../../kinds/kinds.ts';
import { totalsOf } from '../../kinds/plan.ts';
import { batchSchema, type RowFault } from '../../wire/batches.ts';
import { prepare } from '../gates/validate.ts';
import type { LockedAgent } from '../locked-agent.ts';
import type { Services } from '../services.ts';

// Gate 1 for each row. A row at fault is noted, and the rest go on, so that one reply names them all.

const INVALID = 'invalid_intent';
/** Each costs a search of the market. */
const MAX_CONVERSIONS = 20;
/** So that a reply which names every row fits a Lambda's. */
const MAX_DETAIL_LENGTH = 400;

type Request = z.output<typeof paymentSchema>;

export interface Row {
  index: number;
  intent: PaymentIntent;
}

export interface BatchRequest extends Omit<z.output<typeof batchSchema>, 'payments'> {
  /** A refusal stands for a row that could not be read. */
  payments: (Request | Refusal)[];
}

export const faultOf = (index: number, { code, message }: { code: string; message: string }): RowFault => ({
  index,
  code,
  detail: message.slice(0, MAX_DETAIL_LENGTH),
});

export const invalidRow = (index: number, message: string): RowFault =>
  faultOf(index, { code: INVALID, message });

export function without<Kept extends Row>(rows: Kept[], faults: RowFault[]): Kept[] {
  const gone = new Set(faults.map(({ index }) => index));
  return rows.filter(({ index }) => !gone.has(index));
}

/** Stroops, by asset. */
export const totalsOfRows = (rows: Row[]): Map<string, bigint> =>
  totalsOf(rows.flatMap(({ intent }) => planOf(intent).legs));

function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  throw error;
}

function readRow(row: unknown): Request | Refusal {
  if (typeof row !== 'object' || row === null || Array.isArray(row))
    return new Refusal(400, INVALID, 'A row must be an object with a destination and an amount.');
  if ('type' in row) return new Refusal(400, INVALID, 'type: leave it out, as every row is a payment');
  try {
    return parseOrRefuse(paymentSchema, { ...row, type: 'payment' }, INVALID);
  } catch (error) {
    return asRefusal(error);
  }
}

const count = `must be a list of 1 to ${MAX_BATCH_ROWS} payments`;
const outlineSchema = batchSchema.extend({
  payments: z.array(z.unknown(), count).min(1, count).max(MAX_BATCH_ROWS, count),
});

export function readBatchRequest({ config }: Services, input: unknown): BatchRequest {
  const outline = outlineSchema.safeParse(input);
  const { payments, ...notes } = outline.data ?? parseOrRefuse(outlineSchema, input, 'invalid_request');
  refuseSecrets(notes, 'invalid_request');
  let conversions = 0;
  const limited = (row: Request | Refusal): Request | Refusal =>
    'payWith' in row && row.payWith && ++conversions > MAX_CONVERSIONS
      ? new Refusal(400, INVALID, `payWith: at most ${MAX_CONVERSIONS} rows of a batch may have it`)
      : row;
  return {
    ...notes,
    payments: onNetwork(config.networkPassphrase, () => payments.map(readRow).map(limited)),
  };
}

export interface Resolved {
  rows: Row[];
  faults: RowFault[];
}

/** As `prepare`: it does what needs the network, and returns the rest, to run under the agent's lock. */
export async function prepareRows(
  services: Services,
  agentId: string,
  { payments }: BatchRequest,
): Promise<(locked: LockedAgent) => Promise<Resolved>> {
  const prepared = await Promise.all(
    payments.map(async (row) =>
      row instanceof Refusal ? row : prepare(services, agentId, row).catch(asRefusal),
    ),
  );
  return async (locked) => {
    const resolved: Resolved = { rows: [], faults: [] };
    for (const [index, resolve] of prepared.entries()) {
      const intent = resolve instanceof Refusal ? resolve : await resolve(locked).catch(asRefusal);
      if (intent instanceof Refusal) resolved.faults.push(invalidRow(index, intent.message));
      else resolved.rows.push({ index, intent: intent as PaymentIntent });
    }
    return resolved;
  };
}
