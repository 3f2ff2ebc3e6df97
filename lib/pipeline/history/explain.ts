import { and, eq, gte, isNull, lte, or, type SQL, sql } from 'drizzle-orm';
import { greatest, least } from '../../intent/amount.ts';
import { XLM } from '../../intent/asset.ts';
import { outflowsOf } from '../../intent/outflow.ts';
import type { Books } from '../../store/books.ts';
import { addSeconds } from '../../store/database.ts';
import { type Debit, debitsOf, sumMovements } from '../../store/movements.ts';
import { authorisations, type Debits, envelopes, intents } from '../../store/schema/intents.ts';
import { type Movement, movements, type Verdict } from '../../store/schema/movements.ts';
import { entriesLeft } from './entries.ts';

/** Longer than any auth entry lives. */
const ENTRY_SECONDS = 600;

/** The most that our own envelopes and auth entries can have taken during a gap. */
async function ownDuringGap({ tx, agent }: Books, gap: Movement): Promise<Debits[]> {
  const since = gap.gapSince ?? gap.closedAt;
  // Ledgers can share a second, so times alone would let one payment explain two gaps.
  const inNoEarlierGap = (table: typeof envelopes | typeof authorisations): SQL =>
    sql`not exists (select from movements as earlier where earlier.agent_id = ${agent.id} and earlier.hash is null
      and earlier.ledger >= ${table}.ledger and earlier.ledger < ${gap.ledger})`;
  const unseen = await tx
    .select()
    .from(envelopes)
    .where(
      and(
        eq(envelopes.agentId, agent.id),
        inNoEarlierGap(envelopes),
        or(isNull(envelopes.outcome), and(lte(envelopes.ledger, gap.ledger), gte(envelopes.closedAt, since))),
        sql`not exists (select from movements where agent_id = ${agent.id} and ledger = envelopes.ledger and hash = envelopes.hash)`,
      ),
    );
  const entries = await tx
    .select({ debits: authorisations.debits })
    .from(authorisations)
    .where(
      sql`agent_id = ${agent.id} and outcome is distinct from 'expired' and built_at_ledger <= ${gap.ledger}
        and ${inNoEarlierGap(authorisations)}
        and created_at >= ${addSeconds(since, -ENTRY_SECONDS).toISOString()}
        and intent_id not in (select intent_id from movements where agent_id = ${agent.id} and intent_id is not null)`,
    );
  return [
    ...unseen.flatMap(({ source, outcome, debits, feeCharged, bid }) => [
      outcome === 'failed' ? {} : debits,
      source === agent.address ? { [XLM]: String(feeCharged ?? bid) } : {},
    ]),
    ...entries.map(({ debits }) => debits),
  ];
}

/** What spenders may still take: all that intents have approved, which the budget has counted, less what they took. */
async function allowancesLeft({ tx, agent }: Books): Promise<Debits[]> {
  const approving = await tx
    .select({ intent: intents.intent })
    .from(intents)
    .where(
      sql`agent_id = ${agent.id} and status in ('submitted', 'confirmed')
        and jsonb_path_exists(intent, '$.authorises.** ? (@.kind == "approve")')`,
    );
  const taken = await sumMovements(
    tx,
    and(eq(movements.agentId, agent.id), eq(movements.verdict, 'allowance')),
  );
  return [
    ...approving.flatMap(({ intent }) =>
      outflowsOf(intent)
        .filter(({ kind }) => kind === 'approve')
        .map(({ asset, stroops }) => [asset, stroops] as const),
    ),
    ...taken,
  ].map(([asset, stroops]) => ({ [asset]: String(stroops) }));
}

/** What left the account, its fee included, beyond what is `covered`. */
function lossesOf(movement: Movement, covered: Debits[]): Debit[] {
  const left = new Map<string, bigint>();
  for (const [asset, stroops] of covered.flatMap((debits) => Object.entries(debits)))
    left.set(asset, (left.get(asset) ?? 0n) + BigInt(stroops));
  return [...debitsOf(movement), { asset: XLM, amount: movement.fee, counterparty: null }].flatMap(
    (debit) => {
      const cover = least(debit.amount, greatest(left.get(debit.asset) ?? 0n, 0n));
      left.set(debit.asset, (left.get(debit.asset) ?? 0n) - cover);
      return debit.amount > cover ? { ...debit, amount: debit.amount - cover } : [];
    },
  );
}

export interface Explanation {
  verdict: Verdict;
  intentId: string | null;
  /** What no intent accounts for. */
  losses: Debit[];
}

/** Judges a movement that is not plain. */
export async function explain(books: Books, movement: Movement): Promise<Explanation> {
  const { hash, nonces, signed, contractId } = movement;
  const judged = (covered: Debits[], verdict: Verdict, intentId: string | null = null): Explanation => {
    const losses = lossesOf(movement, covered);
    return losses.length > 0 ? { verdict: 'drift', intentId: null, losses } : { verdict, intentId, losses };
  };
  if (hash === null) return judged(await ownDuringGap(books, movement), 'other');
  if (!signed && contractId !== null) return judged(await allowancesLeft(books), 'allowance');
  if (nonces.length === 0) return judged([], 'other');
  const { covered, intentId } = await entriesLeft(books, movement);
  // A deposit is no intent's, whatever it names.
  const isOurs = intentId !== null && (debitsOf(movement).length > 0 || movement.changes.length === 0);
  return isOurs ? judged(covered, 'ours', intentId) : judged([], 'other');
}
