import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Asset, Networks } from '@stellar/stellar-sdk/base';
import { decodePaymentSignatureHeader } from '@x402/core/http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { caller, eventually, newKey } from '../support/http.ts';
import { missingPostgres, startPostgres } from '../support/postgres.ts';
import { spawnServer } from '../support/process.ts';
import { createTestAgent, WAIT } from '../support/purser.ts';
import { missingSoroban } from '../support/soroban.ts';
import { outsiders, XLM } from '../support/stellar.ts';
import { facilitatorOn, paymentRequired, termsOf } from '../support/x402.ts';

describe.skipIf(missingPostgres() || missingSoroban())(
  'two processes on real Postgres',
  { timeout: 240_000 },
  () => {
    test('Bounded: payments, token transfers and x402, all at once, share one daily limit', async () => {
      const served = await serveSandbox({ port: 0, closeMs: 600, passphrase: Networks.TESTNET });
      const postgres = await startPostgres();
      const key = newKey();
      const env = {
        DATABASE_URL: await postgres.createDatabase(),
        PURSER_DATA_DIR: await mkdtemp(join(tmpdir(), 'purser-test-')),
        API_KEYS: `${key}:acme`,
        STELLAR_NETWORK: 'testnet',
        STELLAR_RPC_URL: `${served.url}/rpc`,
        FRIENDBOT_URL: `${served.url}/friendbot`,
        LEDGER_POLL_MS: '100',
        SWEEP_SECONDS: '1',
      };
      const servers = await Promise.all([spawnServer(env), spawnServer(env)]);
      onTestFinished(async () => {
        await Promise.all(servers.map((server) => server.kill()));
        await Promise.all([postgres.stop(), served.stop(), rm(env.PURSER_DATA_DIR, { recursive: true })]);
      });

      const apis = servers.map(({ url }) => caller(url, key));
      const others = outsiders(served, Networks.TESTNET);
      const token = Asset.native().contractId(Networks.TESTNET);
      const agent = await createTestAgent(
        { url: servers[0].url, owner: apis[0], sandbox: served.sandbox, others },
        {
          allowedTypes: ['payment', 'contract_call', 'x402'],
          allowedContracts: [{ contractId: token, functions: ['transfer'] }],
        },
      );
      const terms = termsOf(token, agent.payee, XLM(40));
      const args = [
        ...[agent.address, agent.payee].map((value) => ({ type: 'address', value })),
        { type: 'i128', value: terms.amount },
      ];
      const kinds = [
        { type: 'payment', destination: 'alice', asset: 'XLM', amount: '40' },
        { type: 'contract_call', contractId: token, function: 'transfer', args },
        { type: 'x402', paymentRequired: paymentRequired(terms) },
      ];
      const submit = (length) =>
        Promise.all(
          Array.from({ length }, (_, index) =>
            apis[index % 2].post(`${agent.path}/intents`, kinds[index % 3]),
          ),
        );

      // One of each first, so that each is surely among those that the limit counts.
      const replies = [...(await submit(3)), ...(await submit(27))];
      const errors = servers.map(({ output }) => /.*"level":"error".*/.exec(output.stdout)?.[0]).join('\n');
      expect(replies.map(({ status, body }) => body.rule ?? String(status)).toSorted(), errors).toEqual([
        ...Array(12).fill('202'),
        ...Array(18).fill('daily_limit'),
      ]);

      async function finish({ body: { id, intent } }) {
        if (intent.type === 'x402') {
          const header = await eventually(
            async () => (await apis[1].get(`/v1/intents/${id}`, WAIT)).body.paymentHeader,
            'a header',
          );
          const settlement = await facilitatorOn(served.url, others.account()).settle(
            decodePaymentSignatureHeader(header),
            terms,
          );
          expect(settlement).toMatchObject({ success: true });
        }
        await agent.reaches(id, 'confirmed');
      }
      await Promise.all(replies.filter(({ status }) => status === 202).map(finish));
      expect(agent.received()).toBe(XLM(480));
      expect((await agent.budget()).data[0]).toMatchObject({ spent: '480.0000000', held: '0.0000000' });
    });
  },
);
