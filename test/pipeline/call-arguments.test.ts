import { StrKey } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { approve, startPurser, WAIT } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { muxed } from '../support/stellar.ts';
import { signedIn } from '../web/world.ts';

const address = (value) => ({ type: 'address', value });
const vec = (...value) => ({ type: 'vec', value });
const map = (key, value) => ({ type: 'map', value: [{ key, value }] });
const VOID = { type: 'void' };

describe.skipIf(missingSoroban())('an address among a call’s arguments', () => {
  let purser, chain, agent, counter, policy, stranger, blocked, exchange;

  beforeAll(async () => {
    purser = await startPurser({ closeMs: 100 });
    chain = soroban(purser.ledgerUrl);
    counter = await chain.deploy(purser.others.account(), 'counter');
    [stranger, blocked, exchange] = [1, 2, 3].map(() => purser.others.account().publicKey());
    agent = await purser.agent();
    policy = {
      allowedTypes: ['contract_call'],
      allowedContracts: [{ contractId: counter, functions: ['count'] }],
      allowedDestinations: [agent.payee, { address: exchange, memo: { type: 'id', value: '7' } }],
      blockedDestinations: [blocked],
      haltAfterFailures: null,
    };
    await agent.setPolicy(policy);
  });
  afterAll(() => purser.stop());

  const call = (argument) => ({
    type: 'contract_call',
    contractId: counter,
    function: 'count',
    args: [argument],
  });
  const submit = async (argument) =>
    (await agent.api.post(`${agent.path}/intents`, call(argument), WAIT)).body;

  test('Approved: a stranger’s waits for a person, a blocked one is denied, and a replay knows which', async () => {
    const own = await submit(address(agent.address));
    const token = await submit(address(chain.xlm));
    expect([own.status, token.status]).toEqual(['confirmed', 'confirmed']);
    const held = await submit(address(stranger));
    expect(held).toMatchObject({ status: 'awaiting_approval', decision: { rule: 'contract' } });
    await approve(purser.owner, held);
    await agent.reaches(held.id, 'confirmed');
    expect(await submit(address(blocked))).toMatchObject({ status: 403, rule: 'destination' });

    const draft = { ...policy, allowedAssets: [], allowedDestinations: [stranger] };
    const { data } = (await purser.owner.post(`${agent.path}/policy/replay`, draft)).body;
    expect(data.map(({ id, would }) => [id, would.result])).toEqual([
      [held.id, 'allow'],
      [token.id, 'requires_approval'],
    ]);
  });

  test('the approver is told why, and warned of an address that looks like a payee’s', async () => {
    const twin = StrKey.encodeEd25519PublicKey(
      Buffer.from(StrKey.decodeEd25519PublicKey(agent.payee)).fill(0, 16),
    );
    const { approvalId } = await submit(address(twin));
    const page = await (await signedIn(purser, purser.owner.key)).get(`/approvals/${approvalId}`);
    expect(page.text).toContain('An address among the arguments');
    expect(page.text).toContain('Look-alike address');
  });

  test.each([
    ['a payee', 'allow', () => address(agent.payee)],
    ['the contract', 'allow', () => address(counter)],
    ['the agent’s own M… address', 'allow', () => address(muxed(agent.address, 1))],
    ['a payee’s M… address', 'requires_approval', () => address(muxed(agent.payee, 1))],
    ['a payee who needs a memo', 'requires_approval', () => address(exchange)],
    ['a stranger in a struct in a list', 'requires_approval', () => vec(map(VOID, vec(address(stranger))))],
    ['a stranger as a key', 'requires_approval', () => map(address(stranger), VOID)],
    ['a stranger as a string', 'requires_approval', () => ({ type: 'string', value: stranger })],
    [
      'a stranger as the bytes of that string',
      'requires_approval',
      () => ({ type: 'bytes', value: Buffer.from(stranger).toString('hex') }),
    ],
    [
      'a blocked M… address after a stranger',
      'deny',
      () => vec(address(stranger), address(muxed(blocked, 1))),
    ],
  ])('%s: %s', async (_, result, argument) => {
    const { body } = await agent.api.post(`${agent.path}/intents/check`, call(argument()));
    expect(body.result).toBe(result);
  });
});
