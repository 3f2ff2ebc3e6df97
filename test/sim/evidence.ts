import { Transaction } from '@stellar/stellar-sdk/base';
import { sql } from 'drizzle-orm';
import { budgetAccounts, reservations } from '../../lib/budgets/tables.ts';
import type { IntentStatus } from '../../lib/core/status.ts';
import { prepared } from '../../lib/db/database.ts';
import { activity } from '../../lib/db/schema/activity.ts';
import { agents } from '../../lib/db/schema/agents.ts';
import type { Vote } from '../../lib/db/schema/approvals.ts';
import { attempts } from '../../lib/db/schema/attempts.ts';
import { deployment } from '../../lib/db/schema/deployment.ts';
import { intents, lanes } from '../../lib/db/schema/intents.ts';
import { jsonRows, type Row } from '../../lib/db/rows.ts';
import type { Policy } from '../../lib/policy/schema.ts';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/sandbox.ts';
import { addressOf } from './keys.ts';
import { transfersOf } from './kinds.ts';
import { GENESIS_LEDGERS } from './network.ts';
import type { Postgres } from './postgres.ts';
import type { Stage } from './stage.ts';
import type { Story } from './story.ts';

/** A committed change of an intent's status, as the database's trigger noted it. */
export interface Change {
  serial: number;
  turn: number;
  intentId: string;
  intentHash: string;
  /** The name of its order. */
  reason: string;
  status: IntentStatus;
  txHash: string | null;
  /** The envelope that was live before. */
  formerTxHash: string | null;
  stopped: boolean;
  held: boolean;
  /** Noted for `signing` only. */
  policy: Policy;
  votes: Vote[];
}

export const decode = (envelopeXdr: string) => new Transaction(envelopeXdr, SANDBOX_PASSPHRASE);
export const dayOf = (seconds: number) => new Date(seconds * 1000).toISOString().slice(0, 10);
export const monthOf = (day: string) => day.slice(0, 7);
/** Weeks since Monday 5 January 1970. */
export const weekOf = (day: string) => Math.floor((Date.parse(day) / 86_400_000 - 4) / 7);

const TABLES = {
  intents,
  attempts,
  lanes,
  agents,
  accounts: budgetAccounts,
  reservations,
  activity,
  deployment,
};
type Tables = { [Name in keyof typeof TABLES]: Row<(typeof TABLES)[Name]>[] };
const ORDERS: Record<string, string> = {
  intents: 'serial',
  attempts: 'id',
  lanes: 'address',
  agents: 'id',
  accounts: 'id',
  activity: 'sequence',
};
const READERS = Object.entries(TABLES).map(([name, table]) => ({ key: name, table, ...jsonRows(table) }));

const selectAll = prepared('sim_evidence', (db) =>
  db
    .select({
      changes: sql<Change[]>`(select coalesce(json_agg(changes order by serial), '[]') from sim.changes)`,
      ...Object.fromEntries(
        READERS.map(({ key, table, select }) => [
          key,
          sql`(select coalesce(json_agg(${select} order by ${sql.raw(ORDERS[key] ?? '1')}), '[]') from ${table})`,
        ]),
      ),
    })
    .from(sql`(select) as always`),
);

async function readTables({ sql: db }: Postgres) {
  const [found] = await selectAll(db).execute();
  const tables = READERS.map(({ key, parse }) => [key, found[key].map(parse)]);
  return { changes: found.changes as Change[], ...(Object.fromEntries(tables) as Tables) };
}

/** The ledger and the database as a run left them. */
export async function gatherEvidence({ network, purser, database }: Stage, postgres: Postgres, story: Story) {
  const { departures } = purser;
  const applied = network.truth
    .transactions()
    .filter(({ ledger }) => ledger > GENESIS_LEDGERS)
    .map((transaction) => ({ ...transaction, envelope: decode(transaction.envelopeXdr) }));
  const transfers = applied
    .filter(({ hash }) => !story.outsider.hashes.has(hash))
    .flatMap(({ envelope, ...transaction }) =>
      transfersOf(envelope).map((transfer) => {
        const bySeller = envelope.source === addressOf('seller');
        return {
          ...transaction,
          ...transfer,
          bySeller,
          day: dayOf(transaction.closeTime),
          fee: bySeller ? 0n : transaction.feeCharged / BigInt(envelope.operations.length),
          order: story.orders.find(({ stroops }) => stroops === transfer.stroops),
          /** The intent that the signer was told of. */
          intentId: bySeller
            ? story.headers.get(story.settlements.get(transaction.hash) ?? '')
            : departures.find(({ to, hash }) => to === 'signer' && hash === transaction.hash)?.intentId,
        };
      }),
    )
    // A seller's failure costs the agent nothing, and ends nothing.
    .filter(({ bySeller, successful }) => successful || !bySeller);
  return {
    ...story,
    ...(await readTables(postgres)),
    network,
    signedApprovalFrom: purser.config.approvers?.from,
    departures,
    turnEnds: database.turnEnds,
    databaseAheadMs: database.mostAheadMs,
    applied,
    /** All that Purser's signatures got into a ledger, successful or not. */
    transfers,
  };
}

export type Evidence = Awaited<ReturnType<typeof gatherEvidence>>;
export type Landed = Evidence['transfers'][number];

export const sum = (amounts: bigint[]) => amounts.reduce((total, amount) => total + amount, 0n);
export const paid = ({ successful, stroops }: Landed) => (successful ? stroops : 0n);
