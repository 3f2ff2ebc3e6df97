import { toStroops } from '../../core/amount.ts';
import { sameMemo } from '../../core/memo.ts';
import type { ClassicRequest } from '../../kinds/schema.ts';
import { namesMemo } from './memos.ts';
import type { Term } from './mentions.ts';
import type { Order } from './orders.ts';
import type { Payee } from './payees.ts';
import { hasWord } from './words.ts';

export type Payment = Extract<ClassicRequest, { type: 'payment' }>;
export type PaymentField = 'destination' | 'amount' | 'asset' | 'memo' | 'createAccount';

/** The instruction, and what earlier proposals have left of it. */
export interface Reading {
  instruction: string;
  unused: Set<Term>;
  orders: Set<Order>;
}

const CREATES = /^(?:create|creating|createaccount|activate|activating|open|opening|fund|funding)$/;

const failing = (checks: Partial<Record<PaymentField, boolean>>): PaymentField[] =>
  (Object.keys(checks) as PaymentField[]).filter((field) => !checks[field]);

function differences(payment: Payment, payee: Payee, order: Order, instruction: string): PaymentField[] {
  const memo = payment.memo ?? payee.memo;
  const pinned = order.payee.memo;
  return failing({
    amount: order.sum.stroops === toStroops(payment.amount),
    asset: order.sum.asset === payment.asset,
    memo: pinned ? sameMemo(memo, pinned) : namesMemo(memo, instruction, order.terms),
    createAccount: !payment.createAccount || hasWord(order.terms, CREATES),
  });
}

/** For a payment that no order is left for. The list only informs the approver, and is never empty. */
function looseFields(
  payment: Payment,
  payee: Payee | null,
  { instruction, unused }: Reading,
): PaymentField[] {
  const terms = [...unused];
  const destination = payee !== null && terms.some((term) => term.payee?.address === payee.address);
  return failing({
    destination,
    amount: !destination && terms.some(({ sum }) => sum?.stroops === toStroops(payment.amount)),
    asset: terms.some(({ asset }) => asset === payment.asset),
    memo: !payment.memo || sameMemo(payment.memo, payee?.memo) || namesMemo(payment.memo, instruction, terms),
    createAccount: !payment.createAccount,
  });
}

/** The fields of a payment that the instruction does not name. Uses up the order that has its payee and sum. */
export function unnamedInPayment(payment: Payment, payee: Payee | null, reading: Reading): PaymentField[] {
  const [closest] = [...reading.orders]
    .flatMap((order) =>
      order.payee.address === payee?.address
        ? { order, fields: differences(payment, payee, order, reading.instruction) }
        : [],
    )
    .toSorted((a, b) => a.fields.length - b.fields.length);
  if (!closest) return looseFields(payment, payee, reading);
  const { order, fields } = closest;
  if (!fields.includes('amount') && !fields.includes('asset')) {
    reading.orders.delete(order);
    for (const term of order.terms) if (term.taken) reading.unused.delete(term);
  }
  return fields;
}
