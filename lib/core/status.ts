import * as z from 'zod';

export const INTENT_STATUSES = [
  'denied',
  'queued',
  'awaiting_approval',
  'awaiting_signature',
  'signing',
  'submitted',
  'confirmed',
  'failed',
  'rejected',
  'expired',
  'cancelled',
  'dead_letter',
] as const;
export type IntentStatus = (typeof INTENT_STATUSES)[number];

const FINAL: readonly IntentStatus[] = ['denied', 'confirmed', 'failed', 'rejected', 'expired', 'cancelled'];

export const isFinal = (status: IntentStatus): boolean => FINAL.includes(status);

/** Final, or waiting for a person: Purser will do no more by itself. */
export const isAtRest = (status: IntentStatus): boolean =>
  status !== 'queued' && status !== 'signing' && status !== 'submitted';

/** What a caller waits for. An x402 payment with its header waits for the caller in turn. */
export const isAnswered = (intent: {
  status: IntentStatus;
  paymentHeader?: string | null | undefined;
}): boolean => isAtRest(intent.status) || Boolean(intent.paymentHeader);

export const failureSchema = z.object({ code: z.string(), message: z.string() });
export type Failure = z.output<typeof failureSchema>;

export const simulationSchema = z.object({
  ok: z.boolean(),
  fee: z.string().describe('The most that the transaction may cost, in XLM.'),
  operationCount: z.int(),
  warnings: z.array(failureSchema),
  ledger: z.int(),
});
export type Simulation = z.output<typeof simulationSchema>;

/** A value of an intent that a model did not get from the caller's own instruction. */
export const untrustedValueSchema = z.object({
  field: z.string(),
  source: z.string().nullable(),
  item: z.int().nullable(),
});
export type UntrustedValue = z.output<typeof untrustedValueSchema>;

/** Stands among those values when a proposal repeats a recent payment. */
export const REPEAT: UntrustedValue = { field: 'repeat', source: null, item: null };
