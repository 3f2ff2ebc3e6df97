import { FEES } from '../../lib/budgets/budget.ts';
import { DEPLOYMENT_CHAIN, recordHash } from '../../lib/db/chain.ts';
import { type Evidence, paid, type Payment, sum } from './evidence.ts';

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

function* everyChangeRecorded({ intents, witnessed, activity }: Evidence) {
  for (const { id } of intents) {
    const changes = witnessed.filter(({ intentId }) => intentId === id).map(({ status }) => status);
    const records = activity
      .filter(({ record }) => record.intentId === id && record.event.startsWith('intent.'))
      .map(({ record }) => record.status);
    if (changes.join() !== records.join())
      yield `${id} went ${changes.join()}; its records say ${records.join()}`;
  }
}

function* budgetsEqualLedger({ agents, accounts, payments }: Evidence) {
  const costs: [string, (payment: Payment) => bigint][] = [
    ['XLM', paid],
    [FEES, ({ feeCharged }) => feeCharged],
  ];
  for (const { id } of agents) {
    for (const [asset, costOf] of costs) {
      const account = accounts.find((row) => row.id === `${id}/${asset}`);
      const { period: day = '', posted: spentToday = 0n } = account ?? {};
      const spentThisMonth = account?.postedMonth ?? 0n;
      const since = (start: string) =>
        sum(payments.filter((payment) => payment.agentId === id && payment.day >= start).map(costOf));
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

export function* nothingLeft({ accounts, lanes, envelopes }: Evidence) {
  for (const { id, reserved } of accounts) if (reserved !== 0n) yield `${id} has ${reserved} reserved`;
  for (const { address, intentId } of lanes) if (intentId !== null) yield `${intentId} leases ${address}`;
  for (const { id, outcome } of envelopes) if (outcome === null) yield `${id} is live`;
}
