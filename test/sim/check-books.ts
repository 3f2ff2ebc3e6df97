import { FEES } from '../../lib/budgets/budget.ts';
import { DEPLOYMENT_CHAIN, recordHash } from '../../lib/db/chain.ts';
import { decode } from './envelopes.ts';
import { dayOf, type Evidence, isForgotten, isSettled, monthOf, paid, sum, weekOf } from './evidence.ts';
import { addressOf } from './keys.ts';
import { kindOf, transfersOf } from './kinds.ts';

function* chainsVerify({ activity, agents, deployment }: Evidence) {
  const ends = [...agents, ...deployment.map((row) => ({ ...row, id: DEPLOYMENT_CHAIN }))];
  for (const { id, chainHead, chainLength } of ends) {
    const records = activity.filter(({ chain }) => chain === id).map(({ record }) => record);
    for (const [index, record] of records.entries()) {
      const follows =
        record.sequence === index + 1 && record.previousHash === (records[index - 1]?.hash ?? null);
      if (!follows || record.hash !== recordHash(record)) yield `the chain of ${id} breaks at ${index + 1}`;
    }
    if (records.length !== chainLength || (records.at(-1)?.hash ?? null) !== chainHead)
      yield `the chain of ${id} does not end at its head`;
  }
}

/** Steps that share a transaction have a record each, all of one time, and only the last one's status commits. */
function matches(committed: string[], [record, ...later]: { status?: string; time: string }[]): boolean {
  if (!record) return committed.length === 0;
  return (
    (record.status === committed[0] && matches(committed.slice(1), later)) ||
    (record.time === later[0]?.time && matches(committed, later))
  );
}

function* everyChangeRecorded({ intents, kept, activity }: Evidence) {
  for (const { id } of intents) {
    const committed = kept.filter(({ intentId }) => intentId === id).map(({ status }) => status);
    const records = activity
      .map(({ record }) => record)
      .filter(
        ({ intentId, event, status }) =>
          intentId === id && ['intent.admitted', `intent.${status}`].includes(event),
      );
    if (!matches(committed, records))
      yield `${id} went ${committed.join()}; its records say ${records.map(({ status }) => status).join()}`;
  }
}

/** What the ledger says that each budget account should count. */
function spendsByAccount(evidence: Evidence) {
  const { transfers, scopes, intents, attempts, activity, deployment } = evidence;
  return transfers.flatMap((transfer) => {
    const { order, to, asset, bySeller, intentId, hash, hidden } = transfer;
    // Matched by a person where the history hid it, a payment has no known fee, and counts on its intent's day.
    const matched = intents.find(
      ({ status, txHash, ledger }) => hidden && status === 'confirmed' && txHash === hash && ledger === null,
    );
    const fee = matched ? 0n : transfer.fee;
    const isUnknown = !matched && !isSettled(evidence, transfer);
    const isUnnoticed = isForgotten(evidence, transfer) && !deployment[0]?.restore;
    // A server's denial may have ended before Purser last looked.
    const isSeen =
      attempts.some(({ id, outcome }) => id === hash && outcome === 'failed') ||
      activity.some(({ record }) => record.event === 'reconcile.forgotten' && record.txHash === hash);
    if (!order || (isUnknown && !isSeen && (hidden || isUnnoticed))) return [];
    // A nonce tells no close time, so its payment counts on the day on which Purser learnt of it.
    const learnt = matched?.createdAt ?? (bySeller && intents.find(({ id }) => id === intentId)?.updatedAt);
    const day = learnt ? dayOf(learnt.getTime() / 1000) : transfer.day;
    // A history shows neither a payment's task, which is ended instead, nor what it bought.
    const above = scopes
      .filter(({ name, orders }) => orders.includes(order) && !(isUnknown && name.endsWith('task')))
      .map(({ id }) => id);
    const { delivers } = kindOf(order.kind);
    return [
      { id: `${order.agentId}/${FEES}`, day, stroops: fee },
      ...(delivers && !isUnknown
        ? [{ id: `${order.agentId}@${to}/${delivers}`, day, stroops: paid(transfer) }]
        : []),
      ...[order.agentId, `${order.agentId}@${to}`, ...new Set(above)].map((scope) => ({
        id: `${scope}/${asset}`,
        day,
        stroops: paid(transfer),
      })),
    ];
  });
}

/** After a restore, what an agent's key signed outside Purser cannot be told from a forgotten intent's work. */
function adoptedSpends({ activity, outside, scopes }: Evidence) {
  const budgets = new Set(scopes.filter(({ name }) => name.endsWith('budget')).map(({ id }) => id));
  return activity.flatMap(({ chain: agentId, record }) => {
    const found = outside.find(
      ({ hash }) => record.event === 'reconcile.forgotten' && hash === record.txHash,
    );
    if (!found) return [];
    const day = dayOf(found.closeTime);
    const debits = transfersOf(decode(found.envelopeXdr)).filter(
      ({ from }) => found.successful && from === addressOf(agentId),
    );
    return [
      { id: `${agentId}/${FEES}`, day, stroops: found.feeCharged },
      ...debits.flatMap(({ to, asset, stroops }) =>
        [agentId, `${agentId}@${to}`, ...budgets].map((scope) => ({ id: `${scope}/${asset}`, day, stroops })),
      ),
    ];
  });
}

function* budgetsEqualLedger(evidence: Evidence) {
  const spends = [...spendsByAccount(evidence), ...adoptedSpends(evidence)].filter(
    ({ stroops }) => stroops > 0n,
  );
  for (const id of new Set([...spends, ...evidence.accounts].map((each) => each.id))) {
    const account = evidence.accounts.find((row) => row.id === id);
    const period = account?.period ?? '1970-01-01';
    const since = (windowOf: (day: string) => string | number) =>
      sum(
        spends
          .filter((spend) => spend.id === id && windowOf(spend.day) >= windowOf(period))
          .map(({ stroops }) => stroops),
      );
    const counted = [account?.posted, account?.postedWeek, account?.postedMonth, account?.postedTotal].join();
    const landed = [String, weekOf, monthOf, () => 0].map(since).join();
    if (counted !== landed)
      yield `${id} counts ${counted} for ${period}, its week, its month and all time; the ledger has ${landed}`;
  }
}

function* totalsEqualRows({ accounts, reservations }: Evidence) {
  for (const { id, period, posted, reserved } of accounts) {
    const rows = reservations.filter(({ accountId }) => accountId === id);
    const pending = sum(rows.filter(({ status }) => status === 'pending').map(({ amount }) => amount));
    const spent = sum(rows.filter((row) => row.period === period).map((row) => row.spent));
    if (posted !== spent || reserved !== pending)
      yield `${id} has ${posted} posted and ${reserved} reserved; its rows have ${spent} and ${pending}`;
  }
}

export function* recorded(evidence: Evidence) {
  yield* chainsVerify(evidence);
  yield* everyChangeRecorded(evidence);
  yield* budgetsEqualLedger(evidence);
  yield* totalsEqualRows(evidence);
}

/** A restore that loses a change of which the signer had been told makes Purser hold itself. */
export function* noticed({ restores, changes, turnEnds, deployment }: Evidence) {
  for (const { from, witnessed } of restores) {
    const lost = changes.find(
      ({ turn }) => from <= (turnEnds[turn]?.after ?? 0) && (turnEnds[turn]?.after ?? 0) < witnessed,
    );
    if (lost && !deployment[0]?.restore)
      yield `nobody noticed the loss of ${lost.intentId} becoming ${lost.status}`;
  }
}

export function* nothingLeft({ accounts, lanes, attempts }: Evidence) {
  for (const { id, reserved } of accounts) if (reserved !== 0n) yield `${id} has ${reserved} reserved`;
  for (const { address, intentId } of lanes) if (intentId !== null) yield `${intentId} leases ${address}`;
  for (const { id, outcome } of attempts) if (outcome === null) yield `${id} is live`;
}
