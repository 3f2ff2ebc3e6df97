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
import { decode } from './envelopes.ts';
import { addressOf } from './keys.ts';
import { isPack, transfersOf } from './kinds.ts';
import { GENESIS_LEDGERS, type Network } from './network.ts';
import type { Postgres } from './postgres.ts';
import type { Stage } from './stage.ts';
import type { Story } from './story.ts';

/** A committed change of an intent's status, as the database's trigger noted it. */
export interface Change {
  serial: number;
  turn: number;
  intentId: string;
  /** What an approver is shown: for a row, its batch's. */
  intentHash: string;
  /** The name of its order. */
  reason: string;
  status: IntentStatus;
  txHash: string | null;
  /** The envelope that was live before. */
  formerTxHash: string | null;
  killed: boolean;
  paused: boolean;
  held: boolean;
  /** Purser had noticed a restore by then. */
  reconciled: boolean;
  /** Noted for `signing` only. */
  policy: Policy;
  votes: Vote[];
}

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

const readApplied = (network: Network) =>
  network.truth
    .transactions()
    .filter(({ ledger }) => ledger > GENESIS_LEDGERS)
    .map((transaction) => ({ ...transaction, envelope: decode(transaction.envelopeXdr) }));

/** All that Purser's signatures got into a ledger, successful or not. */
export function readTransfers({ network, scenario, purser: { departures } }: Stage, story: Story) {
  const wasLost = (hash: string) => {
    const left = departures.find((departure) => departure.hash === hash)?.turnsEnded ?? -1;
    return story.restores.some(({ from, to }) => from < left && left <= to);
  };
  return (
    readApplied(network)
      .filter(({ hash }) => !story.outsider.hashes.has(hash))
      .flatMap(({ envelope, ...transaction }) =>
        transfersOf(envelope).map((transfer, place) => {
          const order = story.orders.find(({ stroops }) => stroops === transfer.stroops);
          const bySeller = envelope.source === addressOf('seller');
          return {
            ...transaction,
            ...transfer,
            bySeller,
            /** The server denied it for a time. A second is asked only about what the database remembers. */
            denied:
              network.denied.has(transaction.ledger) && (!scenario.secondServer || wasLost(transaction.hash)),
            day: dayOf(transaction.closeTime),
            packed: isPack(envelope) || envelope.operations.length > 1,
            /** A pack's is all on its first. */
            fee: bySeller || place > 0 ? 0n : transaction.feeCharged,
            order,
            /** The intent that the signer was told of. */
            intentId: bySeller
              ? story.headers.get(story.settlements.get(transaction.hash) ?? '')
              : departures.find(({ to, hash }) => to === 'signer' && hash === transaction.hash)?.members?.[
                  place
                ]?.intentId,
          };
        }),
      )
      // A seller's failure costs the agent nothing, and ends nothing.
      .filter(({ bySeller, successful }) => successful || !bySeller)
  );
}

/** The ledger and the database as a run left them. */
export async function gatherEvidence(stage: Stage, postgres: Postgres, story: Story) {
  const { network, purser, database } = stage;
  const { turnEnds } = database;
  const tables = await readTables(postgres);
  const isLost = ({ turn }: Change) =>
    story.restores.some(
      ({ from, to }) => from <= (turnEnds[turn]?.after ?? 0) && (turnEnds[turn]?.after ?? 0) < to,
    );
  return {
    ...story,
    ...tables,
    /** The changes that no restore undid. */
    kept: tables.changes.filter((change) => !isLost(change)),
    network,
    signedApprovalFrom: purser.config.approvers?.from,
    departures: purser.departures,
    signedBefore: purser.signedBefore,
    turnEnds,
    firstFaultAt: stage.world.firstFaultAt,
    databaseAheadMs: database.mostAheadMs,
    applied: readApplied(network),
    /** What was signed with an agent's key, but not by Purser. */
    outside: network.truth
      .transactions()
      .filter(({ ledger, hash }) => ledger <= GENESIS_LEDGERS || story.outsider.hashes.has(hash)),
    transfers: readTransfers(stage, story),
  };
}

export type Evidence = Awaited<ReturnType<typeof gatherEvidence>>;
export type Landed = Evidence['transfers'][number];

export const sum = (amounts: bigint[]) => amounts.reduce((total, amount) => total + amount, 0n);
export const paid = ({ successful, stroops }: Landed) => (successful ? stroops : 0n);

/** Whether Purser has recorded it as the end of an intent. */
export const isSettled = ({ intents }: Evidence, { hash, intentId, bySeller }: Landed) =>
  intents.some(
    ({ id, txHash, ledger }) => ledger !== null && (txHash === hash || (bySeller && id === intentId)),
  );

/** Whether it was signed for a database that was then lost. */
export const isForgotten = ({ kept }: Evidence, { hash, intentId, bySeller }: Landed) =>
  !kept.some(
    (change) =>
      change.status === 'signing' && change.intentId === intentId && (bySeller || change.txHash === hash),
  );
