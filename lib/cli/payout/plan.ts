import type { BatchCheck, Intent, RowFault } from '../../client/index.ts';
import { isFinal } from '../../core/status.ts';
import { foldName } from '../../core/text.ts';
import { type Earlier, namesOf } from './earlier.ts';
import type { LineFault, Row } from './file.ts';

export interface Plan {
  /** To send, each with the reference that the check gave it beside the others. */
  fresh: Row[];
  /** By line, the intent that has paid it or still may. */
  sent: Map<number, Intent>;
  faults: LineFault[];
}

const PAY_MORE = 'Remove the line or, to pay it as well, put it in a file with a new --reference.';

function sentOtherwise(how: string, { id, batchId, status, intent }: Intent, advice: string): string {
  const mayCancel = batchId && (status === 'awaiting_approval' || status === 'queued');
  const sum = `${intent.amount} ${intent.asset?.split(':')[0]}`;
  return `It was sent with another ${how}, as ${id} (${sum}, ${status}). ${mayCancel ? `To replace it, first run: purser batches cancel ${batchId}` : advice}`;
}

export const faultText = ({ code, detail }: RowFault): string =>
  code === 'duplicate_payment'
    ? `${detail} Remove the line or, to pay it again, add --allow-repeats.`
    : detail;

/** Parts a file's rows into those that this payout has sent, those that it has not, and those that need a person. */
export async function planPayout(
  earlier: Earlier,
  reference: string,
  rows: Row[],
  check: BatchCheck,
): Promise<Plan> {
  const plan: Plan = { fresh: [], sent: new Map(), faults: [] };
  const faults = new Map(check.rows.map((fault) => [fault.index, fault]));
  const held = check.rows.filter(({ code }) => code === 'duplicate_reference');
  const matched = new Set(held.map(({ intentId }) => intentId));
  // Its holder failed just before the check, or another run sent it just after.
  const free = new Set<string | undefined>(Object.values(check.references));
  // A row whose memo, asset or reference was corrected is a new payment to the server.
  const unmatched = new Map(
    (await earlier.payout(reference)).rows
      .filter(({ id, status }) => !matched.has(id) && (status === 'confirmed' || !isFinal(status)))
      .filter(({ intent }) => !free.has(intent.reference))
      .flatMap((intent) => namesOf(intent).map((name) => [name, intent] as const)),
  );
  for (const [index, { line, payment }] of rows.entries()) {
    const fault = faults.get(index);
    const other = unmatched.get(foldName(payment.destination));
    const refuse = (detail: string): unknown => plan.faults.push({ line, detail });
    if (fault?.code === 'duplicate_reference' && fault.intentId) {
      const intent = await earlier.intent(fault.intentId);
      const more =
        payment.reference === undefined ? PAY_MORE : 'Remove the line, or give it a new reference.';
      if (!fault.differs) plan.sent.set(line, intent);
      else refuse(sentOtherwise(fault.differs, intent, more));
    } else if (other) refuse(sentOtherwise('memo, asset or reference', other, PAY_MORE));
    else if (fault) refuse(faultText(fault));
    else plan.fresh.push({ line, payment: { ...payment, reference: check.references[index] } });
  }
  return plan;
}
