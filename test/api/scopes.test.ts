import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../lib/client/index.ts';
import { commandsFor } from '../cli/terminal.ts';
import { takeClock } from '../support/clock.ts';
import { eventually } from '../support/http.ts';
import { approve, startPurser } from '../support/purser.ts';
import { muxed } from '../support/stellar.ts';
import { outcome, outcomes, xlm } from '../support/tasks.ts';
import { startReceiver } from './receiver.ts';

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const PAID = 'confirmed';

let clock, purser;
beforeAll(async () => {
  clock = takeClock();
  // A Wednesday, far from the month's end.
  clock.skip(Date.UTC(2098, 5, 4, 9) - Date.now());
  purser = await startPurser();
});
afterAll(async () => {
  await purser.stop();
  clock.giveBack();
});

let made = 0;
async function budget(windows, parent) {
  const name = `team-${++made}`;
  expect((await purser.owner.put(`/v1/budgets/${name}`, { limits: xlm(windows), parent })).status).toBe(200);
  return name;
}
const usageOf = async (name) => (await purser.owner.get(`/v1/budgets/${name}`)).body.usage[0];
const lows = async (agent) =>
  (await purser.owner.get(`${agent.path}/activity?limit=200`)).body.data.flatMap(({ event, details }) =>
    event === 'budget.low' ? details.limit : [],
  );

describe('windows', () => {
  test('Bounded: the week refills on Monday, and a total never does', async () => {
    const agent = await purser.agent({ limits: xlm({ weekly: '10', total: '15' }) });
    await agent.pay('7');
    clock.skip(DAY);
    expect((await agent.pay('4')).body).toMatchObject({
      rule: 'weekly_limit',
      scope: 'agent',
      remaining: '3.0000000',
      retryAt: '2098-06-09T00:00:00.000Z',
    });
    clock.skip(4 * DAY);
    expect(await outcomes(agent, '4', '4')).toEqual([PAID, PAID]);
    // Both are passed, and Monday would be no cure.
    const { body } = await agent.pay('3');
    expect([body.rule, body.remaining, body.retryAt]).toEqual(['total_limit', '0.0000000', undefined]);
    expect((await agent.budget()).data).toMatchObject([
      { remaining: '0.0000000', window: 'total', resetsAt: null },
    ]);
  });

  test('Bounded: the hour rolls, and a denial says when enough will have left it', async () => {
    const agent = await purser.agent({ limits: xlm({ hourly: '10' }) });
    const closes = [];
    for (const amount of ['3', '3', '4']) {
      const { ledger } = (await agent.pay(amount)).body;
      closes.push(
        Date.parse((await (await fetch(`${purser.ledgerUrl}/ledgers/${ledger}`)).json()).closed_at),
      );
      clock.skip(15 * MINUTE);
    }
    const retryAt = async (amount) => Date.parse((await agent.pay(amount)).body.retryAt) - 60 * MINUTE;
    expect([await retryAt('3'), await retryAt('3.0000001'), await retryAt('10')]).toEqual(closes);
    clock.skip(closes[0] + 59 * MINUTE - Date.now());
    expect(await outcomes(agent, '0.0000001')).toEqual(['agent hourly_limit']);
    clock.skip(MINUTE);
    expect(await outcomes(agent, '3.0000001', '2', '1', '0.0000001')).toEqual([
      'agent hourly_limit',
      PAID,
      PAID,
      'agent hourly_limit',
    ]);
  });

  test('Bounded: a limit that is added counts what its window has already seen', async () => {
    const agent = await purser.agent();
    await agent.pay('8');
    for (const name of ['hourly', 'weekly', 'total']) {
      await agent.setPolicy({ limits: xlm({ [name]: '10' }) });
      expect(await outcomes(agent, '3')).toEqual([`agent ${name}_limit`]);
    }
    await agent.setPolicy({
      allowedDestinations: [{ address: agent.payee, name: 'alice', limits: xlm({ daily: '10' }) }],
    });
    expect(await outcomes(agent, '3', '2')).toEqual(['payee daily_limit', PAID]);
  });
});

describe('a payee’s limit', () => {
  test('Bounded: is not dodged by another name, the address, a memo, an M address, or a new entry', async () => {
    const [address, other] = [purser.others.account().publicKey(), purser.others.account().publicKey()];
    const limited = { address, name: 'alice', limits: xlm({ monthly: '10' }) };
    const agent = await purser.agent({
      allowedDestinations: [limited, { address, name: 'alias' }, muxed(address, 7), other],
      unknownDestination: 'requires_approval',
    });
    const forms = [
      { destination: 'alice' },
      { destination: 'alias' },
      { destination: address },
      { destination: address, memo: { type: 'id', value: '9' } },
      { destination: muxed(address, 7) },
    ];
    for (const form of forms) expect(outcome(await agent.pay('2', form))).toBe(PAID);
    for (const form of [...forms, { destination: muxed(address, 8) }])
      expect((await agent.pay('1', form)).body).toMatchObject({
        rule: 'monthly_limit',
        scope: 'payee',
        scopeName: 'alice',
      });
    expect(outcome(await agent.pay('1', { destination: other }))).toBe(PAID);

    await agent.setPolicy({ allowedDestinations: [] });
    await agent.setPolicy({ allowedDestinations: [{ ...limited, name: 'renamed' }] });
    expect(outcome(await agent.pay('1', { destination: 'renamed' }))).toBe('payee monthly_limit');
  });

  test('Bounded: two customers of one exchange have their own, and what names neither counts for both', async () => {
    const address = purser.others.account().publicKey();
    const limits = xlm({ total: '5' });
    const agent = await purser.agent({
      allowedDestinations: [
        { address, name: 'ann', memo: { type: 'id', value: '1' }, limits },
        { address: muxed(address, 2), name: 'bob', limits },
        address,
      ],
    });
    const pay = async (amount, destination, memo) => outcome(await agent.pay(amount, { destination, memo }));
    expect([await pay('1', address), await pay('4', 'ann'), await pay('3', 'bob')]).toEqual([
      PAID,
      PAID,
      PAID,
    ]);
    expect(await pay('1', address, { type: 'text', value: '001' })).toBe('payee total_limit');
    expect(await pay('1', address)).toBe('payee total_limit');
    expect(await pay('1', address, { type: 'id', value: '2' })).toBe(PAID);
    expect(await pay('1', 'bob')).toBe('payee total_limit');
  });
});

describe('a shared budget', () => {
  test('Bounded: binds its agents and those of its children, and a denial reserves nowhere', async () => {
    const company = await budget({ monthly: '10' });
    const team = await budget({ daily: '6' }, company);
    const [inTeam, outside] = await Promise.all([
      purser.agent({ budgets: [team, company] }),
      purser.agent({ budgets: [company] }),
    ]);
    expect(await outcomes(inTeam, '1', '2', '3.0000001', '2')).toEqual([
      PAID,
      PAID,
      'budget daily_limit',
      PAID,
    ]);
    expect(await outcomes(outside, '1', '4')).toEqual([PAID, PAID]);
    const client = createClient({ url: purser.url, apiKey: inTeam.api.key });
    await expect(
      client.intents.pay(inTeam.id, { destination: 'alice', asset: 'XLM', amount: '1' }),
    ).rejects.toMatchObject({
      rule: 'monthly_limit',
      scope: 'budget',
      scopeName: company,
      remaining: '0.0000000',
      retryAt: '2098-07-01T00:00:00.000Z',
    });
    expect(await inTeam.budget()).toMatchObject({
      data: [{ spent: '5.0000000', remaining: '0.0000000', window: 'month' }],
      limits: [
        { scope: 'agent', window: 'day', spent: '5.0000000', held: '0.0000000' },
        { scope: 'budget', name: team, held: '0.0000000', remaining: '1.0000000' },
        { scope: 'budget', name: company, spent: '10.0000000' },
      ],
    });
  });

  test('Bounded: a lower limit or a new parent reaches the very next payment', async () => {
    const [team, tiny] = [await budget({ daily: '100' }), await budget({ daily: '1' })];
    const agent = await purser.agent({ budgets: [team] });
    await outcomes(agent, '1', '1');
    await purser.owner.put(`/v1/budgets/${team}`, { limits: xlm({ daily: '100' }), parent: tiny });
    expect((await agent.submit('2')).body.scopeName).toBe(tiny);
    await purser.owner.put(`/v1/budgets/${team}`, { limits: xlm({ daily: '2' }) });
    expect((await agent.submit('1')).body.scopeName).toBe(team);
  });

  test('Bounded: what waited before its agent joined is judged and counted, on the day that it is paid', async () => {
    const team = await budget({ daily: '70' });
    const agent = await purser.agent({ approvals: { expiresAfterSeconds: 3 * 86_400 } });
    const waiting = [(await agent.pay('60')).body, (await agent.pay('60')).body];
    await agent.setPolicy({ budgets: [team] });
    clock.skip(DAY);
    const ends = [];
    for (const intent of waiting) {
      await approve(purser.owner, intent);
      ends.push(await agent.reaches(intent.id, PAID, 'denied'));
    }
    expect(ends).toMatchObject([
      { status: PAID },
      { decision: { scope: 'budget', remaining: '10.0000000' } },
    ]);
    expect(await usageOf(team)).toMatchObject({ spent: '60.0000000', held: '0.0000000' });
  });

  test('Bounded: is deleted only when nothing names it, and is made again with what it had spent', async () => {
    const team = await budget({ total: '5' });
    const path = `/v1/budgets/${team}`;
    const child = await budget({ total: '5' }, team);
    expect((await purser.owner.delete(path)).body.code).toBe('budget_in_use');
    await purser.owner.delete(`/v1/budgets/${child}`);
    const agent = await purser.agent({ budgets: [team] });
    await agent.pay('5');
    expect((await purser.owner.delete(path)).body.code).toBe('budget_in_use');
    await agent.setPolicy({ budgets: [] });
    expect((await purser.owner.delete(path)).status).toBe(204);
    expect((await agent.setPolicy({})).body.code).toBe('invalid_policy');
    await purser.owner.put(path, { limits: xlm({ total: '5' }) });
    await agent.setPolicy({});
    expect(await outcomes(agent, '1')).toEqual(['budget total_limit']);
  });

  test('nests five deep, never under itself, and is its owner’s alone', async () => {
    const names = [];
    while (names.length < 5) names.push(await budget({ daily: '1' }, names.at(-1)));
    const under = async (name, parent, who = purser.owner) =>
      (await who.put(`/v1/budgets/${name}`, { limits: {}, parent })).body.detail;
    expect(await under('sixth', names[4])).toContain('at most 5 deep');
    expect(await under(names[0], await budget({ daily: '1' }))).toContain('at most 5 deep');
    expect(await under(names[0], names[1])).toContain('under itself');
    expect(await under('theirs', names[0], purser.stranger)).toContain('no budget named');
    const joins = await purser.stranger.post('/v1/agents', { name: 'x', policy: { budgets: [names[0]] } });
    expect(joins.body.code).toBe('invalid_policy');
  });

  test('the command changes what it is given, and keeps the rest', async () => {
    const run = commandsFor(purser.url)(purser.owner);
    const parent = await budget({ daily: '9' });
    const guessed = () => run('budgets', 'set', 'ops', '--daily', '1');
    expect((await guessed()).stderr).toContain('Say which asset');
    await run('budgets', 'set', 'ops', '--asset', 'USDC', '--monthly', '9', '--parent', parent);
    const lowered = await run('budgets', 'set', 'ops', '--monthly', '7', '--json');
    expect(Object.values(lowered.json.limits)).toEqual([{ monthlySpendingLimit: '7.0000000' }]);
    await run('budgets', 'set', 'ops', '--asset', 'XLM', '--daily', '5', '--weekly', '20');
    expect((await guessed()).stderr).toContain('Say which asset');
    await run('budgets', 'set', 'ops', '--asset', 'USDC', '--monthly', 'none');
    const { json } = await run('budgets', 'set', 'ops', '--daily', 'none', '--json');
    expect([json.limits, json.parent]).toEqual([xlm({ weekly: '20.0000000' }), parent]);
    expect((await run('budgets', 'set', 'ops', '--no-parent', '--json')).json.parent).toBeNull();
    expect((await run('budgets', 'list')).stdout).toContain('20.0000000 of 20.0000000 XLM weekly');
    expect((await run('budgets', 'delete', 'ops')).code).toBe(0);
    expect((await run('budgets', 'show', 'ops')).stderr).toContain('no such budget');
  });
});

test('budget.low comes at 80%, once in each window, whichever agent gets there', async () => {
  const receiver = await startReceiver();
  // Only development mode sends to loopback.
  const shared = purser;
  purser = await startPurser({ env: { API_KEYS: '' } });
  purser.owner = purser.anonymous;
  onTestFinished(async () => {
    await purser.stop();
    purser = shared;
  });
  const hook = (await purser.owner.post('/v1/webhooks', { url: receiver.url, events: ['budget.low'] })).body;
  const team = await budget({ daily: '10' });
  const [first, second] = await Promise.all([
    purser.agent({ budgets: [team] }),
    purser.agent({ budgets: [team] }),
  ]);
  await outcomes(first, '4', '3.9999999');
  expect(await lows(first)).toEqual([]);
  await outcomes(first, '0.0000001', '1');
  await outcomes(second, '0.5', '0.5');
  const low = { scope: 'budget', name: team, window: 'day', remaining: '2.0000000' };
  expect([await lows(first), await lows(second)]).toMatchObject([[low], []]);
  // A delivery that is under way when the clock jumps would be made again.
  await eventually(
    async () =>
      (await purser.owner.get(`/v1/webhooks/${hook.id}/deliveries`)).body.data[0]?.status === 'delivered',
  );
  clock.skip(DAY);
  await outcomes(second, '1', '7', '1');
  expect(await lows(second)).toMatchObject([low]);
  await eventually(() => receiver.got.length === 2, 'two messages');
  expect(JSON.parse(receiver.got[0].body)).toMatchObject({
    type: 'budget.low',
    data: { agentId: first.id, limit: low },
  });
  await purser.owner.delete(`/v1/webhooks/${hook.id}`);
  receiver.stop();
});

test('replay judges the hour, a payee’s limit, and a shared budget with what others spent of it', async () => {
  const team = await budget({ daily: '10' });
  const [agent, member] = await Promise.all([purser.agent(), purser.agent({ budgets: [team] })]);
  const ids = [];
  for (const wait of [61 * MINUTE, MINUTE, 0]) {
    ids.push((await agent.pay('3')).body.id);
    if (ids.length === 1) await member.pay('5');
    clock.skip(wait);
  }
  async function denied(changes) {
    const { body } = await purser.owner.post(`${agent.path}/policy/replay`, { ...agent.policy, ...changes });
    return body.data.map(({ id, would }) => `${ids.indexOf(id)} ${would.scope} ${would.rule}`);
  }
  expect(await denied({ limits: xlm({ hourly: '5' }) })).toEqual(['2 agent hourly_limit']);
  const allowedDestinations = [{ address: agent.payee, name: 'alice', limits: xlm({ total: '6' }) }];
  expect(await denied({ allowedDestinations })).toEqual(['2 payee total_limit']);
  expect(await denied({ budgets: [team] })).toEqual(['2 budget daily_limit', '1 budget daily_limit']);
});
