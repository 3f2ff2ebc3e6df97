import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { eventually } from '../support/http.ts';
import { approve, startPurser, WAIT } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';
import { faultsOn, hiddenFields, hrefOf, lookAlikeOf, rowsOn, setStored, signedIn, textOf } from './world.ts';

let purser, owner, operator;
beforeAll(async () => {
  purser = await startPurser({ faults: true });
  [owner, operator] = await Promise.all([
    signedIn(purser, purser.owner.key),
    signedIn(purser, purser.operator.key),
  ]);
});
afterEach(() => purser.proxy.intercept(null));
afterAll(() => purser.stop());

const ASKS = { unknownDestination: 'requires_approval' };
const LIMITS = { maxTxAmount: '90', dailySpendingLimit: '90', approvalThreshold: '50' };
const waiting = async (agent, extra) => (await agent.pay('60', extra)).body;
const approvalOf = async ({ approvalId }) => (await purser.owner.get(`/v1/approvals/${approvalId}`)).body;
const pulseOf = ({ text }) => ({ 'x-purser-pulse': /data-pulse="([^"]+)"/.exec(text)[1] });
const payFromPage = async (agent, fields) => {
  const form = { agent: agent.id, type: 'payment', destination: 'alice', asset: 'XLM', ...fields };
  return (await owner.post('/pay', hiddenFields((await owner.post('/pay/review', form)).text))).location;
};

/** An agent that holds 20 of an issued asset, which alice can take. */
async function holder(policy = {}) {
  const usdc = purser.others.issuer();
  const agent = await purser.agent({
    allowedAssets: ['XLM', usdc.asset],
    limits: { XLM: LIMITS, [usdc.asset]: LIMITS },
    ...policy,
  });
  await agent.api.post(`${agent.path}/intents`, { type: 'trustline', asset: usdc.asset }, WAIT);
  await usdc.trustedBy(agent.alice);
  await usdc.send(agent.address, '20');
  return { agent, usdc };
}

describe('a page says what is so', () => {
  test('a vote that comes too late gets the approval’s own page, which goes on being updated', async () => {
    const agent = await purser.agent();
    const intent = await waiting(agent);
    await approve(await agent.approver(), intent);
    const page = `/approvals/${intent.approvalId}`;
    const late = await owner.post(`${page}/approve`, { intentHash: intent.intentHash });
    expect([late.status, late.text.includes(`data-address="${page}"`)]).toEqual([409, true]);
    await agent.reaches(intent.id, 'confirmed');
    expect(textOf((await owner.get(page, pulseOf(late))).text)).toContain('Confirmed');

    const cancel = await owner.post(`/intents/${intent.id}/cancel`);
    expect(textOf(cancel.text)).toMatch(/It is too late to cancel.*Confirmed/);
  });

  test('a hold is a banner with its reason, on a page that was open too', async () => {
    const agent = await purser.agent();
    const open = await owner.get('/inbox');
    expect((await operator.get('/operator')).text).toMatch(/id="field-hold-reason" name="reason"/);
    await operator.post('/operator/hold', { engaged: 'true', reason: 'Moving the database' });
    expect(textOf((await owner.get('/inbox', pulseOf(open))).text)).toMatch(
      /Payments are on hold.*Moving the database/,
    );
    const paid = await payFromPage(agent, { amount: '1' });
    const page = await owner.read(paid);
    await operator.post('/operator/hold', { engaged: 'false' });
    expect([page.includes('On hold, and not paid yet'), page.includes('On its way')]).toEqual([true, false]);
    await agent.reaches(paid.split('/').at(-1), 'confirmed');
  });

  test('Purser, and not the last submitter, paused an agent that kept failing', async () => {
    const agent = await purser.agent({ haltAfterFailures: 2 });
    for (const amount of ['101', '102']) await agent.pay(amount);
    expect(await owner.read(`/agents/${agent.id}/log`)).toMatch(
      /Paused automatically Purser · [^#]* Purser paused it after 2 failures in a row/,
    );
    const [record] = (await purser.owner.get(`${agent.path}/activity`)).body.data;
    expect(record).toMatchObject({ event: 'agent.halted', actor: { role: 'system' } });
  });

  test('an intent that ended unpaid shows no fee, and a paid one the fee that was charged', async () => {
    const agent = await purser.agent();
    const intent = await waiting(agent);
    expect(await owner.read(`/intents/${intent.id}`)).toContain('Network fee About 0.0001 XLM');
    await owner.post(`/approvals/${intent.approvalId}/reject`);
    for (const path of [`/intents/${intent.id}`, `/approvals/${intent.approvalId}`])
      expect(await owner.read(path)).toContain('Network fee None was charged.');
    expect(await owner.read(`/intents/${(await agent.pay('1')).body.id}`)).toContain(
      'Network fee 0.00001 XLM',
    );
  });

  test('a closed agent is closed, with what its closing took', async () => {
    const agent = await purser.agent();
    const path = `/agents/${agent.id}`;
    await owner.post(`${path}/status`, { status: 'deactivated' });
    const before = purser.sandbox.balance(purser.treasury.publicKey());
    const { location } = await owner.post(`${path}/close`, { idempotencyKey: 'web_1' });
    await agent.reaches(location.split('/').at(-1), 'confirmed');
    expect(purser.sandbox.balance(purser.treasury.publicKey()) - before).toBe(XLM(9999.99999));
    expect(await owner.read('/agents')).toMatch(/Its account is closed\. Send nothing to it\. Closed/);
    await eventually(async () => {
      await purser.owner.get(`${agent.path}/statement`);
      return (await owner.read(location)).includes('Sent to the treasury 9,999.99999 XLM');
    });
    const page = await owner.read(path);
    expect(page).toMatch(/Its account is closed\. Send nothing to its address\. [^]{0,90} 9,999\.99999 XLM/);
    expect(page).not.toContain('not on the ledger yet');
  });

  test('the operator’s open page learns of an outage the next time that it asks', async () => {
    const open = await operator.get('/operator');
    expect(open.text).toContain('Payments are running');
    purser.proxy.intercept(() => new Response('', { status: 503 }));
    const asked = await eventually(async () => {
      const { status, text } = await operator.get('/operator', pulseOf(open));
      expect(status).toBe(200);
      return text.includes('The Stellar server does not answer') && text;
    });
    expect(asked).not.toContain('Payments are running');
  });

  test('what was spent stays spent once its asset has left the policy, and a forgery stays the forgery', async () => {
    const { agent, usdc: forged } = await holder();
    expect((await agent.pay('7', { asset: forged.asset })).body.status).toBe('confirmed');
    const real = `USDC:${Keypair.random().publicKey()}`;
    await agent.setPolicy({ allowedAssets: ['XLM', real], limits: { XLM: LIMITS, [real]: LIMITS } });
    expect(await owner.read(`/agents/${agent.id}`)).toContain('Spent 7.00 USDC');

    const review = async (asset) =>
      textOf(
        (
          await owner.post('/pay/review', {
            agent: agent.id,
            type: 'payment',
            destination: 'alice',
            asset,
            amount: '1',
          })
        ).text,
      );
    expect(await review(real)).not.toContain('Look-alike');
    expect(await review(forged.asset)).toContain('Look-alike asset');
  });

  test('a look-alike that was paid once does not make the policy’s payee the look-alike', async () => {
    const agent = await purser.agent(ASKS);
    const twin = { destination: lookAlikeOf(purser, agent.payee) };
    const paid = await waiting(agent, twin);
    await approve(purser.owner, paid);
    await agent.reaches(paid.id, 'confirmed');
    const risks = async (extra) =>
      (await approvalOf(await waiting(agent, extra))).risks.map(({ code }) => code);
    expect([await risks({}), await risks(twin)]).toEqual([['first_payment'], ['lookalike_address']]);
  });

  test('an approval gives every reason, the payee’s name, and who asked', async () => {
    const agent = await purser.agent(ASKS);
    const unknown = await waiting(agent, { destination: purser.others.account().publicKey() });
    expect((await approvalOf(unknown)).reasons.map(({ code }) => code)).toEqual([
      'approval_threshold',
      'destination',
    ]);
    expect(await owner.read(`/approvals/${unknown.approvalId}`)).toMatch(
      /large enough to need a person\. This address is not one of the agent’s payees\..*What the agent says/,
    );
    const byAddress = await waiting(agent, { destination: agent.payee });
    expect(await owner.read(`/approvals/${byAddress.approvalId}`)).toMatch(/60\.00 XLM to alice/);

    const own = await agent.read(
      (await payFromPage(agent, { amount: '70', reason: 'Rent' })).split('/').at(-1),
    );
    const carol = await signedIn(purser, (await agent.approver()).key);
    expect(await carol.read(`/approvals/${own.approvalId}`)).toMatch(
      /olivia asked, for test,.*What olivia’s request says Rent/,
    );
    expect(await carol.read('/')).toContain('asked by olivia');
  });

  test('the inbox lists dead letters, and a later page that has emptied gives way to the first', async () => {
    const agent = await purser.agent({ limits: { XLM: { dailySpendingLimit: '9000' } } });
    const carol = await signedIn(purser, (await agent.approver()).key);
    const stuck = await waiting(agent);
    await approve(purser.owner, stuck);
    await agent.reaches(stuck.id, 'confirmed');
    await setStored(purser, stuck.id, { status: 'dead_letter' });
    for (const who of [owner, carol]) expect(await who.read('/inbox')).toMatch(/Stuck, until .* Dead letter/);
    await setStored(purser, stuck.id, { status: 'confirmed' });

    for (let asked = 0; asked < 26; asked++) await waiting(agent);
    const next = hrefOf(await carol.get('/'), 'Next');
    const [only] = rowsOn(await carol.get(next));
    await carol.post(`/approvals/${only}/reject`);
    expect(rowsOn(await carol.get(next)).filter((id) => id.startsWith('apr'))).toHaveLength(25);
  });
});

describe('an action loses nothing, and says what it did', () => {
  const stops = {
    'a pause': (agent, on) => purser.owner.patch(agent.path, { status: on ? 'paused' : 'active' }),
    'the kill switch': (_, engaged) => purser.operator.put('/v1/kill-switch', { engaged }),
  };
  test.each(Object.keys(stops))('approving or trying again during %s keeps the intent', async (stop) => {
    const agent = await purser.agent();
    const [asked, stuck] = [await waiting(agent), await waiting(agent)];
    await setStored(purser, stuck.id, { status: 'dead_letter' });
    await stops[stop](agent, true);
    const refusals = [
      await approve(purser.owner, asked),
      await purser.owner.post(`/v1/intents/${stuck.id}/retry`),
    ];
    const page = await owner.post(`/intents/${stuck.id}/retry`);
    const ballot = await owner.read(`/approvals/${asked.approvalId}`);
    await stops[stop](agent, false);
    expect(refusals.map(({ body }) => [body.status, body.code])).toEqual([
      [409, 'stopped'],
      [409, 'stopped'],
    ]);
    expect(textOf(page.text)).toMatch(/It keeps waiting.*Stuck, and not paid/);
    expect(ballot).toContain('It can be approved once the agent can pay again.');
    await approve(purser.owner, asked);
    await agent.reaches(asked.id, 'confirmed');

    expect((await operator.get('/operator')).text).toMatch(
      new RegExp(`Cancel…</summary>\\s*<form[^>]*/intents/${stuck.id}/cancel`),
    );
    const { location } = await operator.post(`/intents/${stuck.id}/cancel`, { back: '/operator' });
    expect(await operator.read(location)).toContain('You cancelled the payment.');
    expect(await operator.read(location)).not.toContain('You cancelled');
  });

  test('an approver’s Pause asks first, and then says so', async () => {
    const agent = await purser.agent();
    const carol = await signedIn(purser, (await agent.approver()).key);
    const back = `/approvals/${(await waiting(agent)).approvalId}`;
    expect((await carol.get(back)).text).toMatch(/Pause this agent…<\/summary>\s*<form/);
    const { location } = await carol.post(`/agents/${agent.id}/status`, { status: 'paused', back });
    expect(await carol.read(location)).toMatch(/You paused the agent\..*This agent is paused/);
  });

  test('a first vote says what is missing, and a lowered quorum can be finished', async () => {
    const agent = await purser.agent({ approvals: { required: 2 } });
    const { id, approvalId, intentHash } = await waiting(agent);
    const page = `/approvals/${approvalId}`;
    await owner.post(`${page}/approve`, { intentHash });
    const voted = await owner.get(page);
    expect(textOf(voted.text)).toMatch(/Your approval is counted\..*It waits for 1 more\..*What will happen/);
    expect(voted.text).not.toContain(`${page}/approve`);
    await agent.setPolicy({ approvals: { required: 1 } });
    expect((await owner.get(page)).text).toContain(`${page}/approve`);
    await owner.post(`${page}/approve`, { intentHash });
    await agent.reaches(id, 'confirmed');
  });

  test('the spendable figure, pasted into Withdraw, is answered at its field, and All is sent', async () => {
    const agent = await purser.agent();
    const path = `/agents/${agent.id}`;
    const { text } = await owner.get(path);
    const [, amount] = /([\d,.]+) spendable/.exec(text);
    const form = { idempotencyKey: 'web_1', asset: 'XLM', amount };
    expect(faultsOn(await owner.post(`${path}/withdrawals`, form))).toEqual({
      amount: 'Leave room for the fee: send at most 9,998.90 XLM.',
    });
    const before = purser.sandbox.balance(purser.treasury.publicKey());
    const all = { ...form, all: /name="all" value="([^"]+)"/.exec(text)[1] };
    const { location } = await owner.post(`${path}/withdrawals`, all);
    await agent.reaches(location.split('/').at(-1), 'confirmed');
    expect((await owner.post(`${path}/withdrawals`, all)).location).toBe(location);
    expect(purser.sandbox.balance(purser.treasury.publicKey()) - before).toBe(XLM(9998.9));
  });

  test('Deactivate warns of an asset that the treasury cannot take, until it can', async () => {
    const { agent, usdc } = await holder();
    const warned = async () =>
      /Deactivate….*The treasury cannot take all.*USDC.*Deactivate for good/.test(
        await owner.read(`/agents/${agent.id}`),
      );
    expect(await warned()).toBe(true);
    await usdc.trustedBy(purser.treasury);
    expect(await warned()).toBe(false);
  });
});

describe('approvers', () => {
  const add = (subject, { id }) => purser.owner.post('/v1/people', { subject, agentIds: [id] });

  test('one name is one person, even when requests race, and their agents can be changed', async () => {
    const agents = await Promise.all([purser.agent(), purser.agent(), purser.agent(), purser.agent()]);
    const replies = await Promise.all(agents.map((agent) => add('Dana', agent)));
    expect(replies.map(({ body }) => body.code ?? 'added').toSorted()).toEqual([
      'added',
      'name_taken',
      'name_taken',
      'name_taken',
    ]);
    const ticks = Object.fromEntries(agents.slice(0, 2).map(({ id }) => [`agent:${id}`, 'yes']));
    expect(faultsOn(await owner.post('/people', { subject: 'dana', ...ticks })).subject).toMatch(
      /^This is already an approver’s name/,
    );

    const { id } = replies.find(({ status }) => status === 201).body;
    expect((await owner.post(`/people/${id}/agents`, ticks)).location).toBe('/people');
    expect((await purser.owner.get('/v1/people')).body.data).toMatchObject([
      { id, agentIds: [agents[0].id, agents[1].id] },
    ]);
    const theirs = (await purser.stranger.post('/v1/agents', { name: 'theirs' })).body;
    expect((await purser.owner.patch(`/v1/people/${id}`, { agentIds: [theirs.id] })).status).toBe(404);
  });

  test('those with a key are listed, and the key is not', async () => {
    const { id, key } = await (await purser.agent()).approver('Keith');
    const page = await owner.read('/people');
    expect(page).toContain(`Keith Approves for test To remove them: purser keys revoke ${id}`);
    expect(page).not.toContain(key);
  });

  test('a removed approver is still named for what was sent, and their vote builds no other envelope', async ({
    onTestFinished,
  }) => {
    const [lands, expires] = await Promise.all([purser.agent(), purser.agent()]);
    async function sentThenRemoved(agent) {
      const [carol, intent] = [await agent.approver(), await waiting(agent)];
      purser.proxy.intercept(({ kind, forward }) =>
        kind === 'submit'
          ? Response.json({ tx_status: 'TRY_AGAIN_LATER', hash: '0'.repeat(64) }, { status: 503 })
          : forward(),
      );
      await approve(carol, intent);
      await agent.reaches(intent.id, 'submitted');
      await purser.owner.delete(`/v1/keys/${carol.id}`);
      return intent;
    }
    const paid = await sentThenRemoved(lands);
    purser.proxy.intercept(null);
    await lands.reaches(paid.id, 'confirmed');
    expect((await approvalOf(paid)).votes).toMatchObject([{ subject: 'carol' }]);
    expect(await owner.read(`/intents/${paid.id}`)).toContain('Approved by carol');

    const { config } = purser.services;
    const { txTimeoutSeconds } = config;
    config.txTimeoutSeconds = 3;
    onTestFinished(() => void Object.assign(config, { txTimeoutSeconds }));
    const unpaid = await sentThenRemoved(expires);
    const { approvalId } = await expires.reaches(unpaid.id, 'awaiting_approval');
    expect([approvalId === unpaid.approvalId, expires.received()]).toEqual([false, 0n]);
  });
});
