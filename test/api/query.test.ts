import { afterAll, beforeAll, expect, test } from 'vitest';
import { ROUTES } from '../../lib/api/routes/index.ts';
import { commandsFor } from '../cli/terminal.ts';
import { startPurser } from '../support/purser.ts';

let purser, agent;
beforeAll(async () => {
  purser = await startPurser();
  agent = await purser.agent();
});
afterAll(() => purser.stop());

test('every route refuses a query parameter that it does not know', async () => {
  const open = [{ method: 'GET', path: '/openapi.json', roles: ['owner'] }];
  for (const { method, path, roles } of [...ROUTES, ...open]) {
    const who =
      ['owner', 'operator'].map((role) => roles.includes(role) && purser[role]).find(Boolean) ?? agent.api;
    const { body } = await who.send(method, `${path.replace(':id', agent.id)}?nmae=x`);
    expect(body, `${method} ${path}`).toMatchObject({
      status: 400,
      detail: expect.stringMatching(/^nmae: /),
    });
  }
});

test('but /health takes a monitor’s cache-buster', async () => {
  expect(await purser.anonymous.get('/health?x=1')).toMatchObject({ status: 200, body: { status: 'ok' } });
});

test('the refusal names those that it takes, and one that is given twice is refused too', async () => {
  expect((await purser.owner.get('/v1/agents?name=test')).body.detail).toBe(
    'name: is not a query parameter of this route, which takes limit, cursor, tag.',
  );
  expect((await purser.owner.get('/v1/approvals?status=pending&status=expired')).body.detail).toBe(
    'status: is given twice.',
  );
});

test('approvals filter by agent, intent and reference, within the caller’s reach', async () => {
  const other = await purser.agent();
  const first = (await agent.pay('60', { reference: 'INV-1' })).body;
  const second = (await agent.pay('61', { reference: 'INV 2&x' })).body;
  const others = (await other.pay('62', { reference: 'INV-3' })).body;
  const found = async (query, who = purser.owner) =>
    (await who.get(`/v1/approvals?${new URLSearchParams(query).toString()}`)).body.data.map(
      ({ intentId }) => intentId,
    );

  expect(await found({ agentId: agent.id })).toEqual([second.id, first.id]);
  expect(await found({ reference: 'INV 2&x' })).toEqual([second.id]);
  expect(await found({ intentId: others.id })).toEqual([others.id]);
  expect(await found({ agentId: agent.id, reference: 'INV-3' })).toEqual([]);
  expect(await found({ agentId: other.id }, await agent.approver())).toEqual([]);
  expect(await found({ agentId: agent.id }, purser.stranger)).toEqual([]);
  expect((await purser.owner.get('/v1/approvals?agentId=')).status).toBe(400);

  const run = commandsFor(purser.url)(purser.owner);
  const listed = async (...args) => (await run(...args)).stdout.match(/\b(apr|int)_\w+/g);
  expect(await listed('approvals', 'list', '--agent', other.id)).toEqual([others.approvalId]);
  expect(await listed('approvals', 'list', '--reference', 'INV-1')).toEqual([first.approvalId]);
  expect(await listed('intents', 'list', '--agent', agent.id, '--reference', 'INV-1')).toEqual([first.id]);
});
