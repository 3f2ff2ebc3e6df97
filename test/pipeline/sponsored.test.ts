import { Asset, Keypair, Operation, StrKey } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { formatAmount, toStroops } from '../../lib/core/amount.ts';
import { command, commandsFor } from '../cli/terminal.ts';
import { eventsOf, settledStatement } from '../support/books.ts';
import { eventually } from '../support/http.ts';
import { startPurser, WAIT } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { sdkAsset, XLM } from '../support/stellar.ts';

const LIMITS = { maxTxAmount: '100', dailySpendingLimit: '100', approvalThreshold: '100' };

describe.each([
  ['horizon', 0],
  ['rpc', 1],
])('sponsored agents, on %s with %i channels', (ledger, channels) => {
  const recovery = Keypair.random();
  let purser, owner, usd, eur;
  beforeAll(async () => {
    const env = { RECOVERY_ADDRESS: recovery.publicKey(), CHANNEL_ACCOUNTS: String(channels) };
    purser = await startPurser({ ledger, closeMs: 100, env });
    ({ owner } = purser);
    [usd, eur] = ['USD', 'EUR'].map(purser.others.issuer);
    await usd.trustedBy(purser.treasury);
  });
  afterAll(() => purser.stop());

  const onLedger = async ({ address }) => (await fetch(`${purser.ledgerUrl}/accounts/${address}`)).json();

  async function sponsoredBy(funder, policy) {
    const agent = await purser.agent({ limits: { [usd.asset]: LIMITS }, ...policy }, { fundedBy: funder.id });
    await usd.trustedBy(agent.alice);
    await usd.send(agent.address, '50');
    return agent;
  }
  const pay = async (agent, extra) => (await agent.pay('1', { asset: usd.asset, ...extra })).body;

  async function drain({ path }) {
    const [{ spendable }] = (await owner.get(`${path}/balances`)).body.data;
    const amount = formatAmount(toStroops(spendable) - 100_000n);
    await owner.post(`${path}/withdrawals`, { asset: 'XLM', amount }, WAIT);
  }

  async function expectNoDrift(...agents) {
    for (const agent of agents) {
      const { data, warnings } = await settledStatement(purser, agent);
      expect(warnings.map(({ code }) => code)).toEqual(['ends_early']);
      for (const { asset, closing } of data)
        expect(closing).toBe(formatAmount(purser.sandbox.balance(agent.address, asset) ?? 0n));
      expect(await eventsOf(purser, agent, 'agent.drift')).toEqual([]);
    }
  }

  test('it holds no XLM from its first request to its closing, which returns the reserves', async () => {
    const funder = await purser.agent();
    const policy = { limits: { [usd.asset]: LIMITS } };
    const made = await Promise.all(
      [1, 2].map(() => owner.post('/v1/agents', { name: 'scout', policy, fundedBy: funder.id })),
    );
    for (const { body } of made) {
      expect(body).toMatchObject({ status: 'active', fundedBy: funder.id });
      expect(await onLedger({ address: body.stellarAddress })).toMatchObject({
        num_sponsored: 4,
        balances: [{ asset_code: 'USD', sponsor: funder.address }, { balance: '0.0000000' }],
        signers: [{ key: recovery.publicKey(), weight: 1 }, { key: body.stellarAddress }],
      });
    }

    const agent = await sponsoredBy(funder);
    const paid = await Promise.all([pay(agent), pay(agent), pay(agent)]);
    expect(paid.map(({ status }) => status)).toEqual(['confirmed', 'confirmed', 'confirmed']);
    expect(paid.map(({ fee }) => fee)).toContain('0.0000200');
    const fees = paid.reduce((sum, { fee }) => sum + toStroops(fee), 0n);
    expect((await agent.budget()).fees.spent).toBe(formatAmount(fees));

    await agent.setPolicy({ limits: { [usd.asset]: LIMITS, [eur.asset]: LIMITS } });
    await eventually(() => purser.sandbox.balance(agent.address, eur.asset) === 0n, 'the later trustline');
    const trust = async (limit) =>
      (await agent.pay(undefined, { type: 'trustline', asset: eur.asset, destination: undefined, limit }))
        .body;
    expect([(await trust('0')).status, (await trust()).status]).toEqual(['confirmed', 'confirmed']);
    expect((await onLedger(funder)).num_sponsoring).toBe(13);
    await agent.setPolicy({});

    const withdrawal = await owner.post(`${agent.path}/withdrawals`, { asset: usd.asset, amount: '7' }, WAIT);
    expect(withdrawal.body.status).toBe('confirmed');
    expect(purser.sandbox.balance(agent.address)).toBe(0n);
    await expectNoDrift(agent, funder);

    await owner.patch(funder.path, { status: 'deactivated' });
    expect((await owner.post(`${funder.path}/close`)).body.code).toBe('is_funder');
    for (const path of [agent.path, ...made.map(({ body }) => `/v1/agents/${body.id}`)]) {
      await owner.patch(path, { status: 'deactivated' });
      expect((await owner.post(`${path}/close`, {}, WAIT)).body.status).toBe('confirmed');
    }
    expect(purser.sandbox.balance(agent.address)).toBeNull();
    expect(purser.sandbox.balance(purser.treasury.publicKey(), usd.asset)).toBe(XLM(47));
    expect((await onLedger(funder)).num_sponsoring).toBe(0);
    const closing = async () =>
      (await owner.get(`${agent.path}/statement?from=2020-01-01`)).body.data.find(
        ({ asset }) => asset === usd.asset,
      );
    await eventually(async () => (await closing()).closing === '0.0000000', 'the closing to be read');
    expect((await closing()).lines.at(-1)).toMatchObject({ kind: 'withdrawal', amount: '-40.0000000' });
    await expectNoDrift(funder);
    expect((await owner.post(`${funder.path}/close`, {}, WAIT)).body.status).toBe('confirmed');
  });

  if (channels === 0)
    test('fees stay within its limit, and a funder that cannot do its part is named', async () => {
      const funder = await purser.agent();
      const agent = await sponsoredBy(funder, { dailyFeeLimit: '0.0000399' });
      expect((await pay(agent)).status).toBe('confirmed');
      const { intentId, id = intentId } = await pay(agent);
      expect((await agent.reaches(id, 'denied')).decision.rule).toBe('fee_limit');

      await agent.setPolicy({ dailyFeeLimit: '1' });
      await drain(funder);
      expect((await pay(agent)).error.code).toBe('funder_cannot_pay');

      const create = async (who, fields) => (await who.post('/v1/agents', { name: 'x', ...fields })).body;
      expect(await create(owner, { fundedBy: funder.id })).toMatchObject({ code: 'funder_cannot_pay' });
      expect(await create(owner, { fundedBy: agent.id })).toMatchObject({ code: 'not_a_funder' });
      expect(await create(owner, { fundedBy: funder.id, signer: 'contract' })).toMatchObject({ status: 400 });
      expect(await create(purser.stranger, { fundedBy: funder.id })).toMatchObject({ status: 404 });
      const theirs = await create(purser.stranger, {});
      const rule = { from: funder.id, asset: 'XLM', below: '1', to: '2' };
      expect((await purser.stranger.put(`/v1/agents/${theirs.id}/top-up`, rule)).status).toBe(404);

      await purser.others.run(
        agent.alice,
        Operation.payment({ destination: agent.address, asset: Asset.native(), amount: '1' }),
      );
      expect((await pay(agent)).fee).toBe('0.0000100');
    });

  if (channels > 0)
    test('a channel pays when its funder is out of XLM, for its closing too', async () => {
      const funder = await purser.agent();
      const agent = await sponsoredBy(funder);
      await drain(funder);
      const paid = await Promise.all([pay(agent), pay(agent), pay(agent)]);
      for (const { id } of paid) expect((await agent.reaches(id, 'confirmed')).fee).toBe('0.0000100');
      await owner.patch(agent.path, { status: 'deactivated' });
      expect((await owner.post(`${agent.path}/close`, {}, WAIT)).body.status).toBe('confirmed');
    });

  test.skipIf(missingSoroban())('its funder pays for a contract’s resources too', async () => {
    const destination = StrKey.encodeContract(Buffer.alloc(32, 7));
    const funder = await purser.agent();
    const agent = await sponsoredBy(funder, { allowedDestinations: [destination] });
    await soroban(purser.ledgerUrl).send(
      agent.alice,
      Operation.createStellarAssetContract({ asset: sdkAsset(usd.asset) }),
    );
    expect(await pay(agent, { destination })).toMatchObject({ status: 'confirmed' });
    await expectNoDrift(agent, funder);
  });

  test('"purser recover" empties it and its funder, with no XLM of the recovery key’s', async () => {
    const funder = await purser.agent();
    const { json } = await commandsFor(purser.url)(owner)(
      'agents',
      'create',
      'x',
      '--funded-by',
      funder.id,
      '--json',
    );
    const agent = await sponsoredBy(funder);
    const heir = purser.others.account();
    await usd.trustedBy(heir);
    const server = ledger === 'rpc' ? ['--rpc', `${purser.ledgerUrl}/rpc`] : ['--horizon', purser.ledgerUrl];
    const accounts = [funder.address, agent.address, json.stellarAddress];
    const recovered = await command(
      ['recover', ...accounts, '--json', '--yes', '--to', heir.publicKey(), '--asset', usd.asset, ...server],
      { env: { PURSER_RECOVERY_SECRET_KEY: recovery.secret(), LEDGER_POLL_MS: '25' } },
    );
    expect(recovered.json.accounts).toMatchObject(accounts.map(() => ({ state: 'merged', problems: [] })));
    expect(purser.sandbox.balance(heir.publicKey(), usd.asset)).toBe(XLM(50));
  });

  test('its funder pays for a batch, and holds the reserve for a new recovery key', async () => {
    const funder = await purser.agent();
    const agent = await sponsoredBy(funder);
    const payments = ['1', '2', '3'].map((amount) => ({ destination: 'alice', asset: usd.asset, amount }));
    await agent.api.post(`${agent.path}/batches`, { payments });
    await eventually(() => purser.sandbox.balance(agent.payee, usd.asset) === XLM(6), 'the batch');

    const next = Keypair.random().publicKey();
    purser.services.config.pins.recovery = next;
    await eventually(async () => (await onLedger(agent)).signers[0].key === next, 'the new key');
    expect((await onLedger(agent)).signers).toMatchObject([
      { sponsor: funder.address },
      { key: agent.address },
    ]);
    await expectNoDrift(agent, funder);
  });
});
