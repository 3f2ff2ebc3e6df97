import { Transaction } from '@stellar/stellar-sdk/base';
import { toStroops } from '../../lib/core/amount.ts';
import type { IntentStatus } from '../../lib/core/status.ts';
import { SANDBOX_PASSPHRASE, type SandboxTransaction } from '../../lib/sandbox/sandbox.ts';
import { activity } from '../../lib/db/schema/activity.ts';
import { agents, policies } from '../../lib/db/schema/agents.ts';
import type { Vote } from '../../lib/db/schema/approvals.ts';
import { deployment } from '../../lib/db/schema/deployment.ts';
import { budgetAccounts, reservations } from '../../lib/budgets/tables.ts';
import { attempts } from '../../lib/db/schema/attempts.ts';
import { intents, lanes } from '../../lib/db/schema/intents.ts';
import type { Approval, Order } from './people.ts';
import type { Postgres } from './postgres.ts';
import type { Stage } from './stage.ts';
import type { Outsider } from './upsets.ts';

/** A committed change of an intent's status. */
export interface Witnessed {
  serial: number;
  /** Null outside a transaction. */
  turn: number | null;
  intentId: string;
  status: IntentStatus;
  txHash: string | null;
  /** The envelope that was live before. */
  formerTxHash: string | null;
  stopped: boolean;
  policyVersion: number;
  votes: Vote[];
}

/** What the run's people did. */
export interface Story {
  orders: Order[];
  approvalsGiven: Approval[];
  outsider: Outsider;
}

export const decode = (envelopeXdr: string) => new Transaction(envelopeXdr, SANDBOX_PASSPHRASE);
export const dayOf = (seconds: number) => new Date(seconds * 1000).toISOString().slice(0, 10);

function readPayment(applied: SandboxTransaction, { keys, agentIds }: Stage) {
  const { operations, source, memo } = decode(applied.envelopeXdr);
  const [operation] = operations;
  const payment = operations.length === 1 && operation?.type === 'payment' ? operation : undefined;
  return {
    ...applied,
    day: dayOf(applied.closeTime),
    agentId: agentIds.find((id) => keys.addressOf(id) === (payment?.source ?? source)),
    destination: payment?.destination,
    stroops: payment?.asset.isNative() ? toStroops(payment.amount) : 0n,
    intentHash: memo.type === 'hash' ? Buffer.from(memo.value as Uint8Array).toString('hex') : undefined,
  };
}

/** The ledger and the database as a run left them. */
export async function gatherEvidence(stage: Stage, { query, sql }: Postgres, story: Story) {
  const { network } = stage;
  const applied = network.truth.transactions();
  return {
    ...story,
    network,
    signedApprovalFrom: stage.purser.config.approvers?.from.get('XLM'),
    departures: stage.purser.departures,
    ledgerAtTurn: stage.database.ledgerAtTurn,
    applied,
    /** All that Purser got into a ledger, successful or not. The second ledger only sets up the channels. */
    payments: applied
      .filter(({ hash, ledger }) => ledger > 2 && !story.outsider.hashes.has(hash))
      .map((transaction) => readPayment(transaction, stage)),
    witnessed: (await query('select * from witnessed order by serial')).rows as Witnessed[],
    intents: await sql.select().from(intents).orderBy(intents.serial),
    envelopes: await sql.select().from(attempts).orderBy(attempts.id),
    lanes: await sql.select().from(lanes),
    agents: await sql.select().from(agents).orderBy(agents.id),
    accounts: await sql.select().from(budgetAccounts),
    reservations: await sql.select().from(reservations),
    policies: await sql.select().from(policies),
    activity: await sql.select().from(activity).orderBy(activity.chain, activity.sequence),
    deployment: await sql.select().from(deployment),
  };
}

export type Evidence = Awaited<ReturnType<typeof gatherEvidence>>;
export type Payment = Evidence['payments'][number];

export const sum = (amounts: bigint[]) => amounts.reduce((total, amount) => total + amount, 0n);
export const paid = ({ successful, stroops }: Payment) => (successful ? stroops : 0n);
