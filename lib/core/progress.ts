import * as z from 'zod';

const ms = (what: string): z.ZodOptional<z.ZodNumber> => z.number().optional().describe(what);

export const timingsSchema = z.object({
  validate: ms('Gate 1.'),
  policy: ms('Gate 2.'),
  queue: ms('Between gates: waits for a worker, a lane, a hold or funds, and tries that were put aside.'),
  authorise: ms('Gate 3, with any wait for approval.'),
  build: ms('Gate 4.'),
  simulate: ms('Gate 5, with its read of the ledger.'),
  sign: ms('Gate 6, until the signature is stored.'),
  submit: ms('Gate 7, until the ledger gives proof.'),
  record: ms('Gate 8.'),
});
/** Milliseconds. A gate that ran twice has the sum. */
export type Timings = z.output<typeof timingsSchema>;
export type Stage = keyof Timings;

/** In the order that an intent meets them. */
export const STAGES = Object.keys(timingsSchema.shape) as Stage[];

const WAITS = [
  'worker',
  'lane',
  'hold',
  'funds',
  'approval',
  'signature',
  'signer',
  'seller',
  'ledger',
  'retry',
] as const;

export const waitSchema = z.object({
  code: z.enum(WAITS),
  message: z.string(),
  ahead: z.int().optional().describe('For a lane: how many of this agent’s intents are before it in line.'),
});
export type Wait = z.output<typeof waitSchema>;
