import * as z from 'zod';
import { MAX_LENGTH } from '../core/patterns.ts';
import { failureSchema } from '../core/status.ts';
import { textSchema } from '../core/text.ts';
import { accountIdSchema } from '../core/address.ts';

export const laneViewSchema = z.object({
  address: z.string(),
  kind: z.enum(['agent', 'channel']),
  agentId: z.string().nullable(),
  intentId: z.string().nullable().describe('The intent that holds its lease.'),
  spendable: z.string().nullable().describe('XLM, when last checked.'),
  low: z.boolean(),
});
export type LaneView = z.output<typeof laneViewSchema>;

export const killSwitchViewSchema = z.object({ engaged: z.boolean(), reason: z.string().nullable() });
export type KillSwitchView = z.output<typeof killSwitchViewSchema>;

export const switchSchema = z.strictObject({
  engaged: z.boolean(),
  reason: textSchema(MAX_LENGTH.reason).nullable().default(null),
});

export const holdViewSchema = z.object({
  engaged: z.boolean(),
  bySetting: z.boolean().describe('HOLD=true is set, which the API cannot lift.'),
  restored: z.boolean().describe('Purser has held itself, because the database was restored.'),
  unreconciledAgents: z.int().describe('After a restore. Each stays held until it is reconciled.'),
  reason: z.string().nullable(),
  since: z.string().nullable(),
  liveEnvelopes: z.int().describe('These may still land. At 0, a held pipeline is still.'),
  queued: z.int(),
});
export type HoldView = z.output<typeof holdViewSchema>;

const ledgerStatusSchema = z.union([
  z.object({ passphrase: z.string(), protocolVersion: z.int(), latestLedger: z.int(), lagSeconds: z.int() }),
  z.object({ error: failureSchema }),
]);

export const statusViewSchema = z.object({
  network: z.string(),
  ledger: ledgerStatusSchema,
  knownProtocolVersion: z.int().describe('The newest protocol that this build reads in full.'),
  contractsError: failureSchema.nullable().describe('Set if the sandbox cannot run contracts.'),
  killSwitch: z.boolean(),
  hold: holdViewSchema,
  channelKey: z.string().nullable(),
  recovery: z.object({
    address: z.string().nullable(),
    agentsWithout: z.array(z.string()).describe('Up to 200 that the recovery key cannot rescue.'),
    channelsWithout: z.array(z.string()),
    withOldKey: z
      .array(z.string())
      .describe('Up to 200 agents and channels that an old key may still sign for.'),
  }),
  contractsAtRisk: z
    .array(z.object({ agentId: z.string(), contractId: z.string(), code: z.string(), message: z.string() }))
    .describe('Up to 200 that are archived or nearly so, and why that agent cannot pay their rent.'),
  queues: z
    .array(
      z.object({
        name: z.string(),
        waiting: z.int(),
        inFlight: z.int(),
        delayed: z.int(),
        dead: z.int().describe('Messages that failed every delivery.'),
      }),
    )
    .nullable()
    .describe('Messages on each queue. Null if they could not be counted.'),
  deadLetters: z.int(),
  oldestUnfinishedSeconds: z.int(),
  overdueEnvelopes: z.int(),
  pendingApprovals: z.int(),
  lowBalanceAgents: z.int(),
  lowBalanceChannels: z.int(),
  secondsSinceSweep: z.int().nullable(),
});
export type StatusView = z.output<typeof statusViewSchema>;

export const channelKeySchema = z.object({ address: z.string() });

export const noChannelKeySchema = z.object({ address: z.null() });

export const newChannelSchema = z.strictObject({ address: accountIdSchema });
