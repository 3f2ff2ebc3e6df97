import { Address, Contract, nativeToScVal, xdr } from '@stellar/stellar-sdk/base';
import { describe, expect, onTestFinished, test } from 'vitest';
import { commandsFor } from '../cli/terminal.ts';
import { takeClock } from '../support/clock.ts';
import { activityOf, contractsAs, registration, startRegistry } from '../support/contracts.ts';
import { caller, eventually } from '../support/http.ts';
import { WAIT } from '../support/purser.ts';
import { missingSoroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';

const DAY = 17_280;
const SLOW = { timeout: 60_000, interval: 300 };

/** A registered agent with a funded account contract, on a ledger of its own. */
async function start(env) {
  const world = await startRegistry();
  const purser = await world.start({ ANCHOR_SECONDS: '31536000', SWEEP_SECONDS: '0.3', ...env });
  onTestFinished(() => purser.stop().then(world.stop));
  const [owner, alice] = [world.others.account(), world.others.account().publicKey()];
  const policy = { allowedDestinations: [alice] };
  const { body } = await purser.owner.post('/v1/agents', { name: 'test', signer: 'contract', policy });
  const agent = { id: body.id, policy, path: `/v1/agents/${body.id}` };
  const contracts = contractsAs(world.url, owner, {
    PURSER_URL: purser.url,
    PURSER_API_KEY: purser.owner.key,
  });
  const account = (await contracts('deploy', 'account', '-a', body.id, '--expires', '365', '--yes')).json
    .contractId;
  await contracts('fund', account, '500', '--yes');
  await registration(
    purser,
    agent,
    ({ state, pendingIntentId }) => state === 'registered' && !pendingIntentId,
  );

  async function read(keys) {
    const params = { keys: keys.map((key) => key.toXdr('base64')) };
    const request = { jsonrpc: '2.0', id: 1, method: 'getLedgerEntries', params };
    const headers = { 'content-type': 'application/json' };
    const reply = await fetch(`${world.url}/rpc`, { method: 'POST', headers, body: JSON.stringify(request) });
    return (await reply.json()).result;
  }
  const stored = (contractId, name, address) =>
    xdr.LedgerKey.contractData(
      new xdr.LedgerKeyContractData({
        contract: new Address(contractId).toScAddress(),
        key: xdr.ScVal.scvVec([nativeToScVal(name, { type: 'symbol' }), new Address(address).toScVal()]),
        durability: xdr.ContractDataDurability.persistent,
      }),
    );
  const instances = [account, world.registry].map((id) => new Contract(id).getFootprint());
  const codes = (await read(instances)).entries.map((entry) => {
    const { wasmHash } = xdr.LedgerEntryData.fromXdr(entry.xdr, 'base64').contractData.val.instance
      .executable;
    return xdr.LedgerKey.contractCode(new xdr.LedgerKeyContractCode({ hash: wasmHash }));
  });
  const keys = [
    ...instances,
    ...codes,
    stored(account, 'Spent', world.chain.xlm),
    stored(world.chain.xlm, 'Balance', account),
    stored(world.registry, 'Address', (await purser.owner.get(agent.path)).body.stellarAddress),
  ];
  const intents = async () => (await purser.owner.get(`${agent.path}/intents?limit=200`)).body.data;

  return {
    world,
    purser,
    agent,
    account,
    /** Of the entry that will be archived first. */
    daysLeft: async () => {
      const { entries, latestLedger } = await read(keys);
      expect(entries).toHaveLength(keys.length);
      return (Math.min(...entries.map((entry) => entry.liveUntilLedgerSeq)) - latestLedger) / DAY;
    },
    upkeep: async () => (await intents()).filter(({ intent }) => intent.type === 'upkeep'),
    pay: async () => {
      const payment = { type: 'payment', destination: alice, asset: 'XLM', amount: '1' };
      return (await caller(purser.url, body.apiKey).post(`${agent.path}/intents`, payment, WAIT)).body;
    },
  };
}

describe.skipIf(missingSoroban())('contracts’ rent', () => {
  test('with no setting, a paused agent pays it day by day within its fee limit, and outlives 120 days', async () => {
    const clock = takeClock();
    onTestFinished(clock.giveBack);
    const { world, purser, agent, daysLeft, upkeep, pay } = await start();
    await purser.owner.patch(agent.path, { status: 'paused' });
    expect(await upkeep()).toEqual([]);

    const aDayPasses = () => {
      clock.skip(86_400_000);
      world.sandbox.skip(DAY);
    };
    world.sandbox.skip(118 * DAY);
    let paid = 0n;
    for (let day = 0; day < 3; day++) {
      aDayPasses();
      await expect.poll(daysLeft, SLOW).toBeGreaterThan(0.99);
      await eventually(async () => {
        const all = await upkeep();
        const total = all.reduce((sum, { fee }) => sum + XLM(Number(fee ?? 0)), 0n);
        if (all.some(({ status }) => status !== 'confirmed') || total - paid < XLM(2.9)) return false;
        expect(total - paid).toBeLessThan(XLM(3.34));
        paid = total;
        return true;
      }, 'the day’s rent');
    }
    await purser.owner.patch(agent.path, { status: 'active' });
    expect(await pay()).toMatchObject({ status: 'confirmed' });
  }, 240_000);

  test('what was archived is reported while it costs too much, and restored once the limits allow', async () => {
    const { world, purser, agent, account, daysLeft, upkeep, pay } = await start({ MAX_RESOURCE_FEE: '400' });
    const atRisk = async () => (await purser.operator.get('/v1/status')).body.contractsAtRisk;
    world.sandbox.skip(121 * DAY);
    await expect.poll(atRisk, SLOW).toMatchObject([
      { agentId: agent.id, contractId: account, code: 'fee_limit' },
      { agentId: agent.id, contractId: world.registry, code: 'fee_limit' },
    ]);
    expect((await commandsFor(purser.url)(purser.operator)('doctor')).stdout).toContain(
      `${account} is archived`,
    );
    expect(await upkeep()).toEqual([]);

    await purser.owner.put(`${agent.path}/policy`, { ...agent.policy, dailyFeeLimit: '1000' });
    await expect.poll(daysLeft, SLOW).toBeGreaterThan(119);
    await expect.poll(atRisk, SLOW).toEqual([]);
    expect(Number((await pay()).fee)).toBeLessThan(0.01);
    const blocked = (await activityOf(purser, agent)).filter(({ event }) => event === 'upkeep.blocked');
    expect(blocked).toHaveLength(2);
  }, 240_000);
});
