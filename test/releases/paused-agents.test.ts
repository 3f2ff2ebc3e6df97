import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startLocalPurser } from '../../lib/hosts/dev/server.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { createLogger } from '../../lib/core/log.ts';
import { extendChain } from '../../lib/db/chain.ts';
import { caller, newKey } from '../support/http.ts';
import { missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { keptFile, run } from './kept.ts';

const denied = (rule) => ({ event: 'intent.denied', decision: { result: 'deny', rule, policyVersion: 1 } });
const failed = (type, code) => ({
  event: 'intent.failed',
  intent: { type },
  error: { code, message: 'No.' },
});
const paused = (role) => ({ event: 'agent.paused', actor: { role, subject: 'someone' } });
const DRIFT = { code: 'drift', message: '7.0000000 XLM left the account without an intent, in ledger 9.' };

/** The end of an agent's chain as 0.1.0 wrote it, and what that means. */
const PAUSES = [
  [
    [paused('owner'), { event: 'agent.resumed' }, paused('approver')],
    { code: 'paused_by_person', message: 'An approver paused it.' },
  ],
  [
    [
      { event: 'agent.drift', error: DRIFT },
      { event: 'agent.halted', error: DRIFT, details: { ledger: 9 } },
    ],
    DRIFT,
  ],
  [
    [
      denied('asset'),
      { event: 'intent.confirmed' },
      denied('max_amount'),
      denied('daily_limit'),
      failed('withdrawal', 'insufficient_balance'),
      failed('payment', 'self_payment'),
      denied('max_amount'),
      { event: 'agent.halted', details: { failures: 3 } },
      denied('agent_status'),
    ],
    {
      code: 'repeated_failures',
      message:
        'Purser paused it after 3 failures in a row: 2 denied by the rule max_amount, 1 failed with self_payment.',
    },
  ],
];

test.skipIf(missingPostgres())('an agent that was paused under 0.1.0 says why', async () => {
  const dataDir = await mkdtemp(join(tmpdir(), 'purser-test-'));
  onTestFinished(() => rm(dataDir, { recursive: true, force: true }));
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const { url } = postgres;
  await run('tar', ['-xJf', keptFile('0.1.0', 'postgres.tar.xz'), '-C', dataDir]);
  await query(url, await readFile(join(dataDir, 'database.sql'), 'utf8'));

  const agents = await query(
    url,
    `select id, chain_length::int as "chainLength", chain_head as "chainHead" from agents
     where standing = 'active' and owner_id = 'acme' order by serial`,
  );
  for (const [index, [happenings]] of PAUSES.entries()) {
    const agent = agents[index];
    const about = { agentId: agent.id, ownerId: 'acme', actor: { role: 'system', subject: 'purser' } };
    for (const happening of happenings) {
      const record = extendChain(agent, { ...about, time: new Date().toISOString(), ...happening });
      await query(url, 'insert into activity values ($1, $2, $3)', [agent.id, record.sequence, record]);
    }
    await query(
      url,
      `update agents set standing = 'paused', chain_length = $2, chain_head = $3 where id = $1`,
      [agent.id, agent.chainLength, agent.chainHead],
    );
  }

  const key = newKey();
  const env = {
    PORT: '0',
    PURSER_DATA_DIR: dataDir,
    DATABASE_URL: url,
    API_KEYS: `${key}:acme:olivia`,
    OPERATOR_KEY: newKey(),
  };
  const local = await startLocalPurser(
    readLocalSettings(env),
    createLogger(() => {}),
  );
  onTestFinished(() => local.stop());
  for (const [index, [, pause]] of PAUSES.entries())
    expect((await caller(local.url, key).get(`/v1/agents/${agents[index].id}`)).body.pause).toEqual(pause);
});
