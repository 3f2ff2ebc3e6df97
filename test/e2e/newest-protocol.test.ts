import { rm } from 'node:fs/promises';
import { expect, onTestFinished, test } from 'vitest';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { settledStatement } from '../support/books.ts';
import { caller } from '../support/http.ts';
import { spawnServer } from '../support/process.ts';
import { createTestAgent, newDataDir, WAIT } from '../support/purser.ts';
import { outsiders, XLM } from '../support/stellar.ts';

const LIMITS = { maxTxAmount: '50', dailySpendingLimit: '100', approvalThreshold: '50' };

test.each([
  ['HORIZON_URL', ''],
  ['STELLAR_RPC_URL', '/rpc'],
])(
  'with %s alone, what npm start runs pays XLM and an issued asset on protocol 30',
  async (setting, path) => {
    const served = await serveSandbox({ port: 0, closeMs: 200 });
    const cwd = await newDataDir();
    onTestFinished(() => served.stop().then(() => rm(cwd, { recursive: true })));
    const server = await spawnServer({ [setting]: served.url + path, PURSER_DATA_DIR: cwd }, { cwd });
    onTestFinished(() => server.kill());
    const { protocol_version, header_xdr } = (await caller(served.url).get('/ledgers/2')).body;
    expect([protocol_version, Buffer.from(header_xdr, 'base64').readInt32BE(80)]).toEqual([30, 3]);

    const purser = { ...served, url: server.url, ledgerUrl: served.url, owner: caller(server.url) };
    const others = outsiders(served);
    const { asset, trustedBy, send } = others.issuer();
    const policy = {
      allowedTypes: ['payment', 'trustline'],
      allowedAssets: ['XLM', asset],
      limits: { XLM: LIMITS, [asset]: LIMITS },
    };
    const agent = await createTestAgent({ ...purser, others }, policy);
    const trusted = await agent.api.post(`${agent.path}/intents`, { type: 'trustline', asset }, WAIT);
    expect(trusted.body.status).toBe('confirmed');
    await Promise.all([trustedBy(agent.alice), send(agent.address, '20')]);

    expect((await agent.pay('3')).body.status).toBe('confirmed');
    expect((await agent.pay('4', { asset })).body.status).toBe('confirmed');
    // Less what the payee paid for its trustline.
    expect([agent.received(), served.sandbox.balance(agent.payee, asset)]).toEqual([XLM(3) - 100n, XLM(4)]);
    const { data } = await settledStatement(purser, agent);
    expect(data.map(({ totals }) => totals.out)).toEqual(['3.0000000', '4.0000000']);
  },
  180_000,
);
