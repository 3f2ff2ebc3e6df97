import { greatest, least } from '../../core/amount.ts';
import { XLM } from '../../core/asset.ts';
import { addressOf } from '../../db/agents.ts';
import type { LockedAgent } from '../../pipeline/locked-agent.ts';
import { addSeconds } from '../../db/database.ts';
import { type Debit, movementsOf, spentIn, sumMovements } from '../../db/movements.ts';
import { type Movement, movements, type MovementVerdict, type Weights } from '../../db/schema/movements.ts';
import type { UnitOfWork } from '../../pipeline/unit-of-work.ts';
import { addressOfAccount, hasNewKey } from '../../settlement/history/accounts.ts';
import { beyondRecoveryKeys } from '../../settlement/history/weights.ts';
import { planOf } from '../../kinds/kinds.ts';
import { and, eq, gte, isNull, lte, or, sql } from 'drizzle-orm';
import { attempts, type Debits } from '../../db/schema/attempts.ts';
import { intents } from '../../db/schema/intents.ts';
import { CARRIES, drawnBy, entriesLeft } from './entries.ts';

/** Longer than any auth entry lives. */
const ENTRY_SECONDS = 600;

/** The most that our own envelopes and auth entries can have taken during a gap, and the keys that they added. */
async function ownDuringGap(
  { tx, agent }: LockedAgent,
  gap: Movement,
): Promise<{ covered: Debits[]; recoveryKeys: string[] }> {
  const since = gap.gapSince ?? gap.closedAt;
  // Ledgers can share a second, so times alone would let one payment explain two gaps.
  const inNoEarlierGap = sql`not exists (
    select from movements as earlier where earlier.agent_id = ${agent.id} and earlier.hash is null
      and earlier.account = ${gap.account} and earlier.ledger >= attempts.ledger and earlier.ledger < ${gap.ledger})`;
  const unseenEnvelope = and(
    or(isNull(attempts.outcome), and(lte(attempts.ledger, gap.ledger), gte(attempts.closedAt, since))),
    sql`not exists (select from movements where ${movementsOf(gap)} and ledger = attempts.ledger and hash = attempts.id)`,
  );
  const unseenEntry = sql`source = ${addressOfAccount({ agent, account: gap.account })}
    and outcome is distinct from 'expired' and built_at_ledger <= ${gap.ledger}
    and ${attempts.createdAt} >= ${addSeconds(since, -ENTRY_SECONDS).toISOString()}
    and ${intents.id} not in (select intent_id from movements where agent_id = ${agent.id} and intent_id is not null)`;
  // A funder pays the fees of others' envelopes, and its own gives a new account its recovery key.
  const hasPart = sql`${attempts.agentId} = any(array(
      select id from agents where id in (${agent.id}, ${agent.fundedBy}) or funded_by = ${agent.id}))
    and ${agent.id} in (${attempts.agentId}, partner ->> 'agentId')`;
  const unseen = await tx
    .select({ attempt: attempts, intent: intents.intent })
    .from(attempts)
    .innerJoin(intents, CARRIES)
    .where(
      sql`${hasPart} and ${inNoEarlierGap}
        and case type when 'envelope' then ${unseenEnvelope} else ${unseenEntry} end`,
    );
  // An envelope's debits and fee are its whole pack's.
  const covered = [...new Map(unseen.map((each) => [each.attempt.id, each])).values()].flatMap(
    ({ attempt: { agentId, type, source, partner, outcome, debits, feeCharged, bid }, intent }) => {
      const fee = { [XLM]: String(feeCharged ?? bid) };
      if (agentId !== agent.id) return partner?.paysFee && gap.account === 'own' ? [fee] : [];
      if (type === 'entry' || gap.account === 'contract')
        return outcome === 'failed' ? [] : [drawnBy(intent)];
      return [outcome === 'failed' ? {} : debits, source === agent.address ? fee : {}];
    },
  );
  return {
    covered,
    recoveryKeys: unseen.flatMap(({ intent }) =>
      planOf(intent).operations.flatMap((each) => (each.type === 'change_keys' && each.signer) || []),
    ),
  };
}

/** What spenders may still take: all that intents have approved, which the budget has counted, less what they took. */
async function allowancesLeft({ tx, agent }: LockedAgent): Promise<Debits[]> {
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
      planOf(intent)
        .legs.filter(({ kind }) => kind === 'approve')
        .map(({ asset, maxOut }) => [asset, maxOut] as const),
    ),
    ...taken,
  ].map(([asset, stroops]) => ({ [asset]: String(stroops) }));
}

/** What left the account, its fee included, beyond what is `covered`. */
function lossesOf(movement: Movement, covered: Debits[]): Debit[] {
  const left = new Map<string, bigint>();
  for (const [asset, stroops] of covered.flatMap((debits) => Object.entries(debits)))
    left.set(asset, (left.get(asset) ?? 0n) + BigInt(stroops));
  return [...spentIn(movement), { asset: XLM, amount: movement.fee, counterparty: null }].flatMap((debit) => {
    const cover = least(debit.amount, greatest(left.get(debit.asset) ?? 0n, 0n));
    left.set(debit.asset, (left.get(debit.asset) ?? 0n) - cover);
    return debit.amount > cover ? { ...debit, amount: debit.amount - cover } : [];
  });
}

export interface Explanation {
  verdict: MovementVerdict;
  intentId: string | null;
  /** What no intent accounts for. */
  losses: Debit[];
  weights: Weights;
}

function judged(
  movement: Movement,
  covered: Debits[],
  verdict: MovementVerdict,
  intentId?: string,
): Explanation {
  const losses = lossesOf(movement, covered);
  if (losses.length > 0) return { verdict: 'drift', intentId: null, losses, weights: {} };
  return { verdict, intentId: intentId ?? null, losses, weights: {} };
}

/** Drift, unless spenders can have taken all that `covered` leaves. */
async function orBySpenders(
  locked: LockedAgent,
  movement: Movement,
  covered: Debits[],
): Promise<Explanation> {
  const allowances = movement.account === 'own' ? await allowancesLeft(locked) : [];
  return judged(movement, [...covered, ...allowances], 'allowance');
}

async function explainGap(locked: LockedAgent, gap: Movement): Promise<Explanation> {
  const { covered, recoveryKeys } = await ownDuringGap(locked, gap);
  const ours = judged(gap, covered, 'other');
  const found = ours.verdict === 'drift' ? await orBySpenders(locked, gap, covered) : ours;
  const weights = beyondRecoveryKeys(gap.weights ?? {}, addressOf(locked.agent), recoveryKeys);
  return Object.keys(weights).length > 0 ? { ...found, verdict: 'drift', weights } : found;
}

/** The account signed what is no envelope of Purser's, whoever paid the fee and whatever came of it. */
function explainSignature({ services }: UnitOfWork, movement: Movement): Explanation {
  const found = judged(movement, [], 'other');
  // That is how an owner tombstones an agent from outside.
  const isRegistryCall =
    movement.contractId !== null && movement.contractId === services.config.pins.registry;
  return isRegistryCall ? found : { ...found, verdict: 'drift', weights: movement.weights ?? {} };
}

/** Judges a movement that is not plain. */
export async function explain(unit: UnitOfWork, movement: Movement): Promise<Explanation> {
  const { locked } = unit;
  if (movement.hash === null) return explainGap(locked, movement);
  if (movement.asSource || movement.fee > 0n) return explainSignature(unit, movement);

  const spent = spentIn(movement);
  const lawful = (verdict: MovementVerdict): Explanation => ({
    verdict,
    intentId: null,
    losses: [],
    weights: {},
  });
  const { covered, intentId } =
    movement.nonces.length > 0 ? await entriesLeft(locked, movement) : { covered: [], intentId: null };
  // A deposit is no intent's, whatever it names.
  if (intentId !== null && (spent.length > 0 || movement.changes.length === 0)) {
    const ours = judged(movement, covered, 'ours', intentId);
    // A spender may have named the entry first, and been taken for it.
    return ours.verdict === 'ours' ? ours : orBySpenders(locked, movement, covered);
  }
  if (spent.length === 0) return lawful('other');
  if (movement.account === 'contract')
    return movement.signed ? judged(movement, [], 'other') : lawful('owner');
  // Purser makes no offers. A person may have, before the account was an agent's: one made since was drift.
  if (spent.some(({ cause }) => cause === 'offer'))
    return hasNewKey(locked.agent) ? judged(movement, [], 'other') : lawful('trade');
  if (spent.some(({ cause }) => cause === 'signature')) return judged(movement, [], 'other');
  return orBySpenders(locked, movement, []);
}
