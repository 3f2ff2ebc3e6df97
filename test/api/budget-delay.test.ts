import { afterAll, beforeAll, expect, test } from 'vitest';
import { takeClock } from '../support/clock.ts';
import { eventually } from '../support/http.ts';
import { approve, startPurser } from '../support/purser.ts';
import { outcomes, startTask, xlm } from '../support/tasks.ts';

const DELAY_MS = 600_000;

let clock, purser;
beforeAll(async () => {
  clock = takeClock();
  purser = await startPurser({ env: { POLICY_DELAY_SECONDS: String(DELAY_MS / 1000) } });
});
afterAll(async () => {
  await purser.stop();
  clock.giveBack();
});

const put = (name, limits, parent) => purser.owner.put(`/v1/budgets/${name}`, { limits, parent });
const read = async (name) => (await purser.owner.get(`/v1/budgets/${name}`)).body;
const total = (amount) => xlm({ total: amount });

test('raising a shared budget waits, and asking again does not restart the clock', async () => {
  await put('raised', total('5'));
  const agent = await purser.agent({ budgets: ['raised'] });
  const { status, body } = await put('raised', total('9'));
  expect([status, body.limits, body.pending.loosens]).toEqual([202, total('5.0000000'), ['limits']]);
  clock.skip(DELAY_MS / 2);
  expect((await put('raised', total('9'))).body.pending).toEqual(body.pending);
  expect(await outcomes(agent, '6')).toEqual(['budget total_limit']);
  clock.skip(DELAY_MS / 2);
  await eventually(async () => (await read('raised')).pending === null, 'the change to apply');
  expect(await outcomes(agent, '6')).toEqual(['confirmed']);
});

test('so does dropping a limit or a parent, and a cancellation or a later change ends the wait', async () => {
  for (const name of ['old', 'new', 'child']) await put(name, total('5'));
  expect((await put('child', total('5'), 'old')).status).toBe(200);
  for (const [limits, parent] of [
    [{}, 'old'],
    [xlm({ daily: '1' }), 'old'],
    [total('5')],
    [total('5'), 'new'],
  ])
    expect((await put('child', limits, parent)).status).toBe(202);
  expect((await purser.owner.delete('/v1/budgets/new')).body.code).toBe('budget_in_use');

  const cancel = `/v1/policy-changes/${(await read('child')).pending.id}`;
  expect([(await purser.stranger.delete(cancel)).status, (await purser.owner.delete(cancel)).status]).toEqual(
    [404, 204],
  );
  expect(await read('child')).toMatchObject({ parent: 'old', pending: null });
  await put('child', total('9'), 'old');
  expect((await put('child', total('4'), 'old')).body).toMatchObject({
    limits: total('4.0000000'),
    pending: null,
  });
});

test('joining is at once, and leaving waits, while the budget cannot be deleted', async () => {
  await put('left', total('1'));
  const agent = await purser.agent();
  expect((await agent.setPolicy({ budgets: ['left'] })).status).toBe(200);
  expect((await agent.setPolicy({ budgets: ['absent'] })).status).toBe(400);
  expect((await agent.setPolicy({})).body.loosens).toEqual(['budgets']);
  expect((await purser.owner.delete('/v1/budgets/left')).status).toBe(409);
  expect(await outcomes(agent, '2')).toEqual(['budget total_limit']);
});

test('Approved: a task is no second person, and no new one', async () => {
  const agent = await purser.agent({ approvals: { forbidSelfApproval: true } });
  clock.skip(DELAY_MS);
  const approveThrough = async (maker) =>
    (
      await approve(
        purser.owner,
        (await (await startTask(purser, agent, { limits: total('60') }, maker)).pay('60')).body,
      )
    ).status;
  expect([await approveThrough(purser.owner), await approveThrough(agent.api)]).toEqual([403, 200]);
});
