import * as z from 'zod';
import { assetSchema } from '../core/asset.ts';
import { payment } from './payment.ts';
import { AGENT_KINDS, SYSTEM_KINDS } from './table.ts';
import { trustline } from './trustline.ts';

type Column<Rows extends readonly object[], Key> = {
  [Row in keyof Rows]: Rows[Row][Key & keyof Rows[Row]];
};

/** `map`, which keeps each row's own type. */
const column = <Rows extends readonly object[], Key extends keyof Rows[number]>(
  rows: Rows,
  key: Key,
): Column<Rows, Key> => rows.map((row: Rows[number]) => row[key]) as unknown as Column<Rows, Key>;

export const INTENT_TYPES = column(AGENT_KINDS, 'type');
export type IntentType = (typeof INTENT_TYPES)[number];

export const SYSTEM_TYPES = column(SYSTEM_KINDS, 'type');

/** As in `"a", "b" or "c"`. */
export const oneOf = (types: readonly string[]): string =>
  `"${types.join('", "')}"`.replace(/, (?=[^,]*$)/, ' or ');

const namedPayment = payment.request.safeExtend({ asset: assetSchema });

/** What a model may propose, and a form submit. */
export const classicIntentSchema = z.discriminatedUnion('type', [namedPayment, trustline.request], {
  error: 'must be an intent whose type is "payment" or "trustline"',
});
export type ClassicRequest = z.output<typeof classicIntentSchema>;

/** What a caller may send. */
export const intentSchema = z.discriminatedUnion('type', column(AGENT_KINDS, 'request'), {
  error: `must be an intent whose type is ${oneOf(INTENT_TYPES)}`,
});
export type IntentInput = z.input<typeof intentSchema>;
export type IntentRequest = z.output<typeof intentSchema>;

/**
 * What is hashed, stored and signed. A payee's name has become an address and its pinned memo is filled in;
 * a call has all that it authorises; of a seller's offers, one is chosen. It is lazy, since admission
 * does not need it.
 */
export const resolvedIntentSchema = z.lazy(() =>
  z.discriminatedUnion('type', column([...AGENT_KINDS, ...SYSTEM_KINDS] as const, 'schema')),
);
export type AgentIntent = z.output<typeof resolvedIntentSchema>;

/** An intent that a policy judges. */
export type PolicyIntent = Extract<AgentIntent, { type: IntentType }>;
export type SystemIntent = Exclude<AgentIntent, PolicyIntent>;
export type ClassicIntent = Extract<AgentIntent, { type: ClassicRequest['type'] }>;

/** What a request of this type becomes. */
export type Resolved<Request extends IntentRequest> = Extract<PolicyIntent, { type: Request['type'] }>;
