import { Client } from 'pg';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { eventually } from '../support/http.ts';
import { startModelServer } from '../support/model-server.ts';
import { missingPostgres } from '../support/postgres.ts';
import { startPurser, WAIT } from '../support/purser.ts';

const CALLERS = 100;
const READS = 3;

const each = (act) => Promise.all(Array.from({ length: CALLERS }, (_, n) => act(n)));

/** The statements that name any of `ids`, from now until each has been named `READS` times. */
async function statementsToRead(ids) {
  const spy = vi.spyOn(Client.prototype, 'query');
  const sent = () => spy.mock.calls.map(([query, values]) => JSON.stringify(values ?? query.values ?? []));
  const naming = (texts, some) => texts.filter((text) => some.some((id) => text.includes(id))).length;
  try {
    return await eventually(() => {
      const texts = sent();
      return ids.every((id) => naming(texts, [id]) >= READS) && naming(texts, ids);
    }, 'each to be read');
  } finally {
    spy.mockRestore();
  }
}

/** The first counts also hold each caller's own first read. Callers that poll alone never get below 300. */
const expectShared = (ids) =>
  expect.poll(() => statementsToRead(ids), { timeout: 20_000 }).toBeLessThanOrEqual(3 * READS);

describe.skipIf(missingPostgres())('100 callers in Prefer: wait', () => {
  let model, purser, agent;

  beforeAll(async () => {
    model = await startModelServer({ hang: 'headers' });
    purser = await startPurser({ env: { ...model.env.ollama, SWEEP_SECONDS: '3600' } });
    agent = await purser.agent();
    await purser.operator.put('/v1/hold', { engaged: true });
  });
  afterAll(async () => {
    await purser.stop();
    await model.close();
  });

  test('share each query for their intents, and each gets its own answer', async () => {
    const keyOf = (n) => ({ 'idempotency-key': `payment-${n}` });
    const ids = await each(async (n) => (await agent.submit('1', {}, keyOf(n))).body.id);
    const replies = each((n) =>
      n % 2 ? agent.pay('1', {}, keyOf(n)) : agent.api.get(`/v1/intents/${ids[n]}`, WAIT),
    );
    await expectShared(ids);

    await each((n) => purser.owner.post(`/v1/intents/${ids[n]}/cancel`));
    expect((await replies).map(({ status, body }) => [status, body.id, body.status])).toEqual(
      ids.map((id) => [200, id, 'cancelled']),
    );
  });

  test('share each query for an instruction', async () => {
    await purser.operator.put('/v1/hold', { engaged: false });
    const { body } = await agent.api.post(`${agent.path}/instructions`, { instruction: 'Pay alice 1 XLM' });
    const spy = vi.spyOn(Client.prototype, 'query');
    const replies = await each(() => agent.api.get(`/v1/instructions/${body.id}`, { prefer: 'wait=2' }));
    const reads = spy.mock.calls.filter(([{ text }]) => text?.includes('from "instructions"')).length;
    spy.mockRestore();

    expect(new Set(replies.map((reply) => reply.body.status))).toEqual(new Set(['planning']));
    // One each to find it. Polling alone, each would add a dozen.
    expect(reads).toBeGreaterThan(CALLERS);
    expect(reads).toBeLessThan(3 * CALLERS);
  });
});
