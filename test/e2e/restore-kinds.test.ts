import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { namedAssets } from '../../lib/core/asset.ts';
import { PASSPHRASES } from '../../lib/core/networks.ts';
import { practiceOn } from '../../lib/hosts/dev/practice.ts';
import { eventually } from '../support/http.ts';
import { startModelServer } from '../support/model-server.ts';
import { missingPostgres, startPostgres } from '../support/postgres.ts';
import { WAIT } from '../support/purser.ts';
import { backUpUnheld, noticed, restorable } from '../support/restorable.ts';
import { startSandboxSeller } from '../support/sandbox-seller.ts';
import { missingSoroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';

const { USDC } = namedAssets(PASSPHRASES.sandbox);
const LIMITS = { maxTxAmount: '100', dailySpendingLimit: '500', approvalThreshold: '100' };

describe.skipIf(missingPostgres())('Once: each way to pay, after a restore', { timeout: 120_000 }, () => {
  let postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.stop());

  test.each([
    ['is confirmed at its cost', false],
    ['waits for a person if the signer’s memory is lost too', true],
  ])('a path payment %s', async (_, isMemoryLost) => {
    const { start, first, loseMemory } = await restorable(postgres);
    const shop = Keypair.random();
    const practice = practiceOn(
      first.services.ledger,
      `${first.ledgerUrl}/friendbot`,
      first.services.runtime,
    );
    await practice.open(shop);
    await practice.openMarket();
    const agent = await first.agent({
      limits: { XLM: LIMITS, [USDC]: LIMITS },
      allowedDestinations: [{ address: shop.publicKey(), name: 'alice' }],
    });
    const opening = first.sandbox.balance(shop.publicKey(), USDC);
    await first.hold(true);
    const fields = { asset: 'USDC', payWith: { asset: 'XLM', max: '50' }, memo: { type: 'id', value: '42' } };
    const { id } = (await agent.submit('2', fields)).body;
    // So that the backup has heard from the signer.
    await agent.api.post(`/v1/intents/${(await agent.submit('1')).body.id}/cancel`);
    const restored = await backUpUnheld(first);
    await first.hold(false);
    const { txHash } = await agent.reaches(id, 'confirmed');
    await first.stop();
    if (isMemoryLost) await loseMemory();

    const second = await start(restored);
    await noticed(second);
    const { json } = await second.command('reconcile', '--json');
    expect(json).toMatchObject([{ unpaid: 0, parked: Number(isMemoryLost) }]);
    await second.hold(false);
    await second.command('reconcile', 'resume');
    if (isMemoryLost) await second.command('reconcile', 'match', id, txHash);
    expect(await second.read(id)).toMatchObject({ status: 'confirmed', txHash, cost: '8.0000000' });
    const spent = (await second.budget(agent)).data.find(({ asset }) => asset === 'XLM');
    expect(spent).toMatchObject({ spent: '8.0000000', held: '0.0000000' });
    expect(first.sandbox.balance(shop.publicKey(), USDC) - opening).toBe(XLM(2));
  });

  test('an instruction that is repeated with its idempotency key pays nothing', async () => {
    const intents = [{ type: 'payment', destination: 'alice', asset: 'XLM', amount: '5' }];
    const model = await startModelServer({ intents });
    onTestFinished(() => model.close());
    const { start, first } = await restorable(postgres, { env: model.env.ollama });
    const agent = await first.agent();
    await first.pay(agent, '1');
    async function tell(purser) {
      const headers = { ...WAIT, 'idempotency-key': 'order-9' };
      const said = { instruction: 'Pay alice 5 XLM' };
      const { body } = await purser.owner.post(`${agent.path}/instructions`, said, headers);
      return purser.reaches(body.intentIds[0], 'confirmed');
    }
    const restored = await first.backUp();
    const { txHash } = await tell(first);
    await first.stop();

    const second = await start(restored);
    await noticed(second);
    await second.command('reconcile');
    await second.hold(false);
    expect([(await tell(second)).txHash, agent.received()]).toEqual([txHash, XLM(6)]);
  });

  test.skipIf(missingSoroban())(
    'an MPP charge is proved whoever paid its fee, and its key is remembered',
    async () => {
      const env = { TX_TIMEOUT_SECONDS: '6' };
      const { start, first } = await restorable(postgres, { ledger: 'rpc', sandbox: { closeMs: 150 }, env });
      const agent = await first.agent({ allowedTypes: ['mpp'] });
      const seller = await startSandboxSeller(first.ledgerUrl, first.others.account(), agent.payee, XLM(2));
      onTestFinished(() => seller.stop());
      async function charge(purser, path, headers) {
        const challenge = (await fetch(seller.url + path)).headers.get('www-authenticate');
        const { body } = await purser.owner.post(
          `${agent.path}/intents`,
          { type: 'mpp', challenge },
          headers,
        );
        return { id: body.id, path };
      }
      async function redeem({ id, path }) {
        const authorization = await eventually(async () => (await first.read(id)).paymentHeader);
        expect((await fetch(seller.url + path, { headers: { authorization } })).status).toBe(200);
        await first.reaches(id, 'confirmed');
      }
      await first.hold(true);
      const open = [await charge(first, '/mpp-own-fee'), await charge(first, '/mpp')];
      const restored = await backUpUnheld(first);
      await first.hold(false);
      for (const each of open) await redeem(each);
      const key = { 'idempotency-key': 'report-1' };
      await redeem(await charge(first, '/mpp', key));
      await first.stop();

      const second = await start(restored);
      // Past the life of any auth entry.
      const hurry = setInterval(() => second.sandbox.skip(10), 400);
      const { json } = await second.command('reconcile', '--json').finally(() => clearInterval(hurry));
      expect(json).toMatchObject([{ settled: 2, unpaid: 0, parked: 0, forgotten: 1 }]);
      await second.hold(false);
      const repeat = await second.reaches((await charge(second, '/mpp', key)).id, 'failed');
      expect([repeat.error.code, repeat.paymentHeader]).toEqual(['already_paid', undefined]);
      expect((await second.budget(agent)).data[0]).toMatchObject({ spent: '6.0000000', held: '0.0000000' });
      expect(agent.received()).toBe(XLM(6));
    },
  );
});
