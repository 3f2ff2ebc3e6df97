import { FEES } from '../../lib/budgets/budget.ts';
import { DEPLOYMENT_CHAIN, recordHash } from '../../lib/db/chain.ts';
import { type Evidence, paid, type Landed, sum } from './evidence.ts';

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

function* everyChangeRecorded({ intents, changes, activity }: Evidence) {
  for (const { id } of intents) {
    const committed = changes.filter(({ intentId }) => intentId === id).map(({ status }) => status);
    const records = activity
      .map(({ record }) => record)
      .filter(({ intentId, event }) => intentId === id && event.startsWith('intent.'));
    if (!matches(committed, records))
      yield `${id} went ${committed.join()}; its records say ${records.map(({ status }) => status).join()}`;
  }
}

function* budgetsEqualLedger({ agents, accounts, transfers, orders }: Evidence) {
  for (const { id, address } of agents) {
    for (const asset of new Set([FEES, ...orders.map((order) => order.asset)])) {
      const costOf = (transfer: Landed) =>
        asset === FEES ? transfer.fee : transfer.asset === asset ? paid(transfer) : 0n;
      const account = (window: string) => accounts.find((row) => row.id === `${id}/${asset}/${window}`);
      const { period: day = '', posted: spentToday = 0n } = account('day') ?? {};
      const spentThisMonth = account('month')?.posted ?? 0n;
      const since = (start: string) =>
        sum(transfers.filter((transfer) => transfer.from === address && transfer.day >= start).map(costOf));
      const [today, thisMonth] = [since(day), since(day.slice(0, 7))];
      if (spentToday !== today || spentThisMonth !== thisMonth)
        yield `${id} counts ${spentToday} and ${spentThisMonth} of ${asset} for ${day} and its month; the ledger has ${today} and ${thisMonth}`;
    }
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

export function* nothingLeft({ accounts, lanes, attempts }: Evidence) {
  for (const { id, reserved } of accounts) if (reserved !== 0n) yield `${id} has ${reserved} reserved`;
  for (const { address, intentId } of lanes) if (intentId !== null) yield `${intentId} leases ${address}`;
  for (const { id, outcome } of attempts) if (outcome === null) yield `${id} is live`;
}
