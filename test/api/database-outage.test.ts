import { Client } from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { eventually } from '../support/http.ts';
import { missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';
import { signedIn } from '../web/world.ts';

describe.skipIf(missingPostgres())('a database outage is a 503 with Retry-After', () => {
  let postgres, url, purser, agent, browser;
  beforeAll(async () => {
    postgres = await startPostgres();
    url = await postgres.createDatabase();
    purser = await startPurser({ env: { DATABASE_URL: url, SWEEP_SECONDS: '3600' } });
    agent = await purser.agent();
    browser = await signedIn(purser, purser.owner.key);
  });
  afterAll(async () => {
    await purser.stop();
    await postgres.stop();
  });

  const outcome = ({ status, headers }) => [status, headers.get('retry-after')];
  const callTool = (name) =>
    agent.api.post(
      '/mcp',
      { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, arguments: {} } },
      { accept: 'application/json, text/event-stream' },
    );

  /** Ends the connection on which the request waits for the lock. */
  async function droppedDuring(lock, request) {
    const holder = new Client(url);
    await holder.connect();
    try {
      await holder.query(`begin; ${lock}`);
      const reply = request();
      const drop = 'select pg_terminate_backend(pid) from pg_locks where not granted';
      await eventually(async () => (await query(url, drop)).length, 'a wait');
      await holder.query('rollback');
      return await reply;
    } finally {
      await holder.end();
    }
  }
  const agentRow = () => `select from agents where id = '${agent.id}' for update`;

  test('in a transaction, and the repeat pays once', async () => {
    const pay = () => agent.pay('1', {}, { 'idempotency-key': 'k' });
    const reply = await droppedDuring(agentRow(), pay);
    expect(outcome(reply)).toEqual([503, '2']);
    expect(reply.body.code).toBe('database_unavailable');
    expect((await pay()).body.status).toBe('confirmed');
    expect(agent.received()).toBe(XLM(1));
  });

  test('in a read, and on a page', async () => {
    expect(outcome(await droppedDuring('lock approvals', () => purser.owner.get('/v1/approvals')))).toEqual([
      503,
      '2',
    ]);
    const page = await droppedDuring(agentRow(), () =>
      browser.post(`/agents/${agent.id}/name`, { name: 'new' }),
    );
    expect(outcome(page)).toEqual([503, '2']);
    expect(page.text).toContain('The database does not answer.');
  });

  test('which an MCP tool waits out', async () => {
    expect((await droppedDuring('lock budget_accounts', () => callTool('get_budget'))).text).toContain(
      '"isError":false',
    );
  });

  test('when no connection can be made, on every surface, with its cause in the log', async () => {
    const name = new URL(url).pathname.slice(1);
    await query(postgres.url, `alter database ${name} allow_connections false`);
    onTestFinished(() => query(postgres.url, `alter database ${name} allow_connections true`));
    await query(
      postgres.url,
      'select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = $1',
      [name],
    );
    for (const reply of [
      await agent.submit('1'),
      await purser.operator.put('/v1/kill-switch', { engaged: true }),
      await callTool('get_budget'),
      await browser.get('/agents'),
      await purser.anonymous.get('/health'),
    ])
      expect(outcome(reply)).toEqual([503, '2']);
    expect(purser.logs.join('\n')).toMatch(/"database_unavailable".*not currently accepting connections/);
    expect(purser.logs.filter((line) => line.includes('request_failed'))).toEqual([]);
  });
});
