import * as z from 'zod';
import { hashSchema } from '../core/text.ts';
import { time } from './time.ts';

const agentReportSchema = z.object({
  agentId: z.string(),
  waitingFor: z
    .string()
    .nullable()
    .describe('Why it is not reconciled yet. It stays held by itself until it is.'),
  settled: z.int().describe('Intents that were found on the ledger, and confirmed or failed.'),
  unpaid: z
    .int()
    .describe('Intents that the ledger shows were never paid. Those that were open wait for a decision.'),
  parked: z.int().describe('Dead letters with the code "unproven".'),
  skippedSchedules: z.int(),
  forgotten: z.int().describe('Transactions without an intent that were found in the last day.'),
  latestForgotten: z.array(
    z.object({
      txHash: z.string().nullable().describe('Null for a gap in the history.'),
      time,
      debits: z.array(
        z.object({ asset: z.string(), amount: z.string(), counterparty: z.string().nullable() }),
      ),
    }),
  ),
});
export type AgentReport = z.output<typeof agentReportSchema>;

const cursorSchema = z
  .string()
  .regex(/^\d{1,15}$/, 'must be the nextCursor of the step before')
  .transform(Number);

export const progressSchema = z.object({
  data: z.array(agentReportSchema).describe('The agents that this step finished.'),
  nextCursor: z.string().nullable().describe('Send it back until it is null.'),
  waitingFor: z.string().nullable().describe('Set when the next step should wait a few seconds.'),
});
export type Progress = z.output<typeof progressSchema>;

export const stepSchema = z.strictObject({ cursor: cursorSchema.optional() });

export const matchSchema = z.strictObject({ txHash: hashSchema });
