import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Accounts } from '../../lib/budgets/accounts.ts';
import { Budgets } from '../../lib/budgets/budgets.ts';

const on = (period) => [
  {
    id: 'a/XLM',
    scope: 'a',
    period,
    posted: 10n,
    reserved: 5n,
    postedHour: 0n,
    postedWeek: 20n,
    postedMonth: 30n,
    postedTotal: 40n,
    warned: {},
  },
];

function open(accounts, now) {
  const budgets = new Budgets(null, 'a', new Date(now), new Accounts(null, 'owner'));
  budgets.know(structuredClone(accounts));
  return budgets;
}

const summary = ({ day, spentToday, spentThisMonth, held }) =>
  `${day} ${spentToday} ${spentThisMonth} ${held}`;

test.each([
  ['2028-02-28', '2028-02-28T23:59:59.999Z', '2028-02-28 10 30 5'],
  ['2028-02-28', '2028-02-29T00:00:00Z', '2028-02-29 0 30 5'],
  ['2028-02-29', '2028-03-01T00:00:00Z', '2028-03-01 0 0 5'],
  ['2027-12-31', '2028-01-01T00:00:00Z', '2028-01-01 0 0 5'],
  ['2027-03-15', '2028-03-15T12:00:00Z', '2028-03-15 0 0 5'],
  ['2028-02-29', '2028-03-01T00:30:00+01:00', '2028-02-29 10 30 5'],
  ['2028-03-01', '2028-02-29T23:59:59Z', '2028-03-01 10 30 5'],
])('Bounded: the row of %s, read at %s, is %s', async (day, now, expected) => {
  expect(summary(await open(on(day), now).of('XLM'))).toBe(expected);
});

test.each([
  ['2028-03-02', '2028-03-02T00:00:00Z', '2028-03-02 11 31 5'],
  ['2028-03-02', '2028-03-01T23:59:59Z', '2028-03-02 10 31 5'],
  ['2028-03-01', '2028-02-29T23:59:59Z', '2028-03-01 10 30 5'],
  ['2028-03-01', '2028-03-02T00:00:00Z', '2028-03-02 1 31 5'],
  ['2028-03-31', '2028-04-01T00:00:00Z', '2028-04-01 1 1 5'],
])('Bounded: the row of %s, after a stroop settles at %s, is %s', async (day, closedAt, expected) => {
  const budgets = open(on(day), day);
  await budgets.charge('one', 'XLM', 1n, new Date(closedAt));
  expect(summary(await budgets.of('XLM'))).toBe(expected);
});

test('each asset has a budget of its own', async () => {
  expect(summary(await open(on('2028-03-01'), '2028-03-01').of('fees'))).toBe('2028-03-01 0 0 0');
});

test('Bounded: in any order of settlements, the row equals the sums of history', async () => {
  const time = fc.date({ min: new Date('2027-12-29'), max: new Date('2028-01-05'), noInvalidDate: true });
  const history = fc.array(fc.tuple(fc.bigInt(1n, 2n ** 62n), time, time), { minLength: 1 });
  const property = fc.asyncProperty(history, async (payments) => {
    let rows = [];
    const reservations = [];
    for (const [amount, now, closedAt] of payments) {
      const budgets = open(rows, now);
      await budgets.reserve('paid', 'XLM', amount + 1n);
      await budgets.reserve('unpaid', 'XLM', amount);
      await budgets.post('paid', closedAt, amount);
      // Each ends once, so all but one of these do nothing.
      for (const holder of ['paid', 'unpaid', 'unpaid']) await budgets.void(holder);
      await budgets.post('unpaid', closedAt);
      rows = budgets.changed.accounts;
      reservations.push(...budgets.changed.reservations);
    }
    for (const { id, period, posted } of rows) {
      const own = reservations.filter((row) => row.accountId === id && row.period === period);
      expect(own.reduce((sum, { spent }) => sum + spent, 0n)).toBe(posted);
    }

    const day = new Date(Math.max(...payments.flatMap(([, ...times]) => times))).toISOString().slice(0, 10);
    const sumOf = (prefix) =>
      payments.reduce(
        (sum, [amount, , closedAt]) => (closedAt.toISOString().startsWith(prefix) ? sum + amount : sum),
        0n,
      );
    // Each Monday among these dates.
    const monday = ['2028-01-03', '2027-12-27'].find((first) => first <= day);
    const thisWeek = payments.filter(([, , closedAt]) => closedAt >= new Date(monday));
    expect(rows).toMatchObject([
      { postedWeek: thisWeek.reduce((sum, [amount]) => sum + amount, 0n), postedTotal: sumOf('') },
    ]);
    expect(await open(rows, day).of('XLM')).toEqual({
      asset: 'XLM',
      day,
      spentToday: sumOf(day),
      spentThisMonth: sumOf(day.slice(0, 7)),
      held: 0n,
    });
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
