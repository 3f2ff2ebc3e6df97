import { and, eq, gt, inArray, or, sql } from 'drizzle-orm';
import { anyOf } from '../../budgets/accounts.ts';
import { maySee, taskIdOf } from '../../budgets/tasks.ts';
import { hashOf } from '../../core/hash.ts';
import { sameMemo } from '../../core/memo.ts';
import { addSeconds, type Sql } from '../../db/database.ts';
import { batches } from '../../db/schema/batches.ts';
import {
  CONFIRMED,
  intents,
  REFERENCE_TAKEN,
  type StoredIntent,
  UNFINISHED,
} from '../../db/schema/intents.ts';
import type { PaymentIntent } from '../../kinds/payment.ts';
import { recipientOf } from '../../policy/same-payee.ts';
import type { Policy } from '../../policy/schema.ts';
import type { RowFault } from '../../wire/batches.ts';
import type { Caller } from '../caller.ts';
import type { LockedAgent } from '../locked-agent.ts';
import { paidBySiblings, SIBLING_PAYS } from '../references.ts';
import { invalidRow, type Row } from './rows.ts';

// What keeps a file that is sent again, or corrected, from paying anyone twice.

const REPEAT_SECONDS = 24 * 3600;

const among = (values: string[]): ReturnType<typeof anyOf> => anyOf(sql`${JSON.stringify(values)}`);

function listUnder<Value>(lists: Map<string, Value[]>, key: string, value: Value): void {
  if (!lists.get(key)?.push(value)) lists.set(key, [value]);
}

/**
 * Gives each row that has no reference one of `REFERENCE/PAYEE/N`. Neither its place nor its amount is in it, so
 * a corrected row has the same. Where a payee has several rows, each takes the number of an earlier payment that
 * is left, one of its own amount first: so their order does not matter either.
 */
export async function withReferences(
  { tx, agent }: LockedAgent,
  rows: Row[],
  reference: string,
): Promise<Row[]> {
  const sameRun = tx
    .select({ id: batches.id })
    .from(batches)
    .where(and(eq(batches.agentId, agent.id), eq(batches.reference, reference)));
  const earlier = await tx
    .select({ held: sql<string>`reference`, amount: sql<string>`intent ->> 'amount'` })
    .from(intents)
    .where(and(inArray(intents.batchId, sameRun), REFERENCE_TAKEN))
    .orderBy(sql`serial desc`);
  const [byPayee, byAmount] = [new Map<string, string[]>(), new Map<string, string[]>()];
  for (const { held, amount } of earlier) {
    const stem = held.slice(0, held.lastIndexOf('/'));
    listUnder(byPayee, stem, held);
    listUnder(byAmount, `${stem} ${amount}`, held);
  }

  const wanting = rows.flatMap(({ index, intent: { destination, memo, asset, amount, reference: own } }) => {
    const payee = own === undefined && hashOf('purser/payee/1', { destination, memo, asset }).slice(0, 16);
    return payee ? { index, amount, stem: `${reference}/${payee}` } : [];
  });
  const given = new Map(
    wanting.map(({ index, stem, amount }) => [index, byAmount.get(`${stem} ${amount}`)?.pop()]),
  );
  const used = new Set(given.values());
  const numbers = new Map<string, number>();
  function nextFor(stem: string): string {
    const held = byPayee.get(stem)?.pop();
    if (held === undefined) numbers.set(stem, (numbers.get(stem) ?? 0) + 1);
    return held ?? `${stem}/${numbers.get(stem)}`;
  }
  for (const { index, stem } of wanting) {
    while (given.get(index) === undefined) {
      const next = nextFor(stem);
      if (!used.has(next)) given.set(index, next);
      used.add(next);
    }
  }
  return rows.map((row) =>
    given.has(row.index) ? { ...row, intent: { ...row.intent, reference: given.get(row.index) } } : row,
  );
}

type Holder = Pick<StoredIntent, 'id' | 'status' | 'keyId'> & { intent: Partial<PaymentIntent> };

const HOLDER = {
  id: intents.id,
  status: intents.status,
  keyId: intents.keyId,
  intent: sql<Holder['intent']>`intent - 'reason' - 'tags'`,
};

/** The agent's intents that hold these references. */
export async function findHolders(
  db: Sql,
  agentId: string,
  references: string[],
): Promise<Map<string, Holder>> {
  if (references.length === 0) return new Map();
  const found = await db
    .select({ ...HOLDER, reference: sql<string>`reference` })
    .from(intents)
    .where(and(eq(intents.agentId, agentId), sql`reference = ${among(references)}`, REFERENCE_TAKEN));
  return new Map(found.map((holder) => [holder.reference, holder]));
}

function heldBy(caller: Caller, { index, intent }: Row, holder: Holder): RowFault {
  const code = 'duplicate_reference';
  if (!maySee(caller, holder))
    return { index, code, detail: 'reference: another intent of this agent’s has it.' };
  const { id: intentId, status } = holder;
  const other = (['destination', 'asset', 'amount', 'memo'] as const).find((field) =>
    field === 'memo' ? !sameMemo(holder.intent.memo, intent.memo) : holder.intent[field] !== intent[field],
  );
  const detail = `reference: ${intentId} has it, and is ${status}${other ? `, but with another ${other}` : ''}.`;
  return { index, code, detail, intentId, status, differs: other };
}

/** Rows whose reference an earlier row has, or an intent that has paid or still may. */
export async function referenceFaults(locked: LockedAgent, caller: Caller, rows: Row[]): Promise<RowFault[]> {
  const references = rows.flatMap(({ intent }) => intent.reference ?? []);
  const holders = await findHolders(locked.tx, locked.agent.id, references);
  const firsts = new Set<string>();
  return rows.flatMap((row) => {
    const { reference } = row.intent;
    if (reference === undefined) return [];
    if (firsts.has(reference)) return invalidRow(row.index, 'reference: an earlier row has it too.');
    firsts.add(reference);
    const holder = holders.get(reference);
    return holder ? heldBy(caller, row, holder) : [];
  });
}

export async function siblingFaults(locked: LockedAgent, rows: Row[], lock: boolean): Promise<RowFault[]> {
  const referenced = rows.flatMap(({ index, intent }) =>
    intent.reference === undefined ? [] : { index, intent, reference: intent.reference },
  );
  const paid = await paidBySiblings(locked, referenced, lock);
  return paid.map(({ index }) => ({ index, code: 'duplicate_reference', detail: SIBLING_PAYS }));
}

interface Payer {
  agentId: string;
  policy: Policy;
  now: Date;
  caller: Pick<Caller, 'keyId'>;
  /** The rows' own, once they are stored. */
  batchId?: string;
}

/** Rows of the same amount to the same payee as a payment that is unfinished, or a day old at most. */
export async function findRepeats(
  db: Sql,
  { agentId, policy, now, caller, batchId }: Payer,
  rows: Row[],
): Promise<RowFault[]> {
  const taskId = taskIdOf(caller);
  const recent = await db
    .select(HOLDER)
    .from(intents)
    .where(
      and(
        eq(intents.agentId, agentId),
        taskId ? eq(intents.keyId, taskId) : undefined,
        or(UNFINISHED, and(CONFIRMED, gt(intents.updatedAt, addSeconds(now, -REPEAT_SECONDS)))),
        batchId ? sql`batch_id is distinct from ${batchId}` : undefined,
        sql`intent ->> 'destination' in (select json_array_elements_text(${JSON.stringify(rows.map(({ intent }) => intent.destination))}::text::json))`,
      ),
    )
    .orderBy(intents.serial);
  const keyOf = ({ destination, asset, amount }: Holder['intent']): string =>
    `${destination} ${asset} ${amount}`;
  const pinOf = ({ destination: to = '', memo, payee }: Holder['intent']): string | null =>
    recipientOf(policy, { to, memo, payee }).pin;
  // A payment with no pin may be for any of the payees at its address.
  const alike = new Map<string, Holder>();
  for (const holder of recent) {
    const key = keyOf(holder.intent);
    alike.set(key, holder).set(`${key} ${pinOf(holder.intent)}`, holder);
  }
  return rows.flatMap(({ index, intent }) => {
    const [key, pin] = [keyOf(intent), pinOf(intent)];
    const holder = pin === null ? alike.get(key) : (alike.get(`${key} ${pin}`) ?? alike.get(`${key} null`));
    if (!holder) return [];
    const { id: intentId, status } = holder;
    const detail = `It repeats ${intentId}, of this amount to this payee, which is ${status}.`;
    return { index, code: 'duplicate_payment', detail, intentId, status };
  });
}
