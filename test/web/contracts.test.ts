import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { slackMessage } from '../../lib/webhooks/slack.ts';
import { inspect, launchBrowser, missingChromium, openVisitor } from '../support/browser.ts';
import { registration, startRegistry } from '../support/contracts.ts';
import { eventually } from '../support/http.ts';
import { approve, startPurser, WAIT } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';
import { hiddenFields, HOSTILE, lookAlikeOf, signedIn } from './world.ts';

const recovery = Keypair.random().publicKey();
let purser, owner;
beforeAll(async () => {
  purser = await startPurser({ closeMs: 100, env: { RECOVERY_ADDRESS: recovery } });
  owner = await signedIn(purser, purser.owner.key);
});
afterAll(() => purser.stop());

const read = async (path) => (await owner.get(path)).text;
const textOf = (markup) => markup.replace(/<[^>]*>/g, '').replace(/\s+/g, ' ');
const effectOf = (page) => textOf(/<section class="card effect"[^]*?<\/section>/.exec(page)[0]);
const address = (value) => ({ type: 'address', value });

test('an owner sees the recovery key, withdraws once and closes, and none of it is spend', async () => {
  const agent = await purser.agent();
  const path = `/agents/${agent.id}`;
  const treasury = purser.treasury.publicKey();
  const before = purser.sandbox.balance(treasury);
  await eventually(async () => textOf(await read(path)).includes(`On the account${recovery}`));
  const formOf = async (action) =>
    hiddenFields(new RegExp(`action="${path}/${action}"[^]*?</form>`).exec(await read(path))[0]);
  const confirmed = ({ location }) => agent.reaches(location.split('/').at(-1), 'confirmed');

  const fields = { ...(await formOf('withdrawals')), asset: 'XLM', amount: '800' };
  const sent = await owner.post(`${path}/withdrawals`, fields);
  expect((await owner.post(`${path}/withdrawals`, fields)).location).toBe(sent.location);
  await confirmed(sent);
  expect(purser.sandbox.balance(treasury) - before).toBe(XLM(800));
  expect(effectOf(await read(sent.location))).toMatch(new RegExp(`800.00 XLM ?to the treasury ?${treasury}`));
  expect(await read(path)).toContain('Nothing paid in 30 days');
  expect(await read(path)).not.toContain(`${path}/close`);

  await owner.post(`${path}/status`, { status: 'deactivated' });
  await confirmed(await owner.post(`${path}/close`, await formOf('close')));
  expect(purser.sandbox.balance(treasury) - before).toBeGreaterThan(XLM(9999));
  expect(await read(path)).not.toContain('Withdraw…');
  expect(await read(`/activity.csv?agent=${agent.id}`)).toMatch(
    /"close"[^]*"withdrawal"[^]*"recovery_signer"/,
  );
});

test.skipIf(missingSoroban())('chores are named in the activity list, and crowd out no payment', async () => {
  const registry = await startRegistry();
  const anchoring = await registry.start();
  onTestFinished(() => anchoring.stop().then(registry.stop));
  const agent = await anchoring.agent();
  await registration(anchoring, agent, ({ state }) => state === 'registered');
  const payment = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '7' };
  await agent.reaches((await agent.api.post(`${agent.path}/intents`, payment)).body.id, 'confirmed');
  const visitor = await signedIn(anchoring, anchoring.owner.key);
  const text = async (path) => textOf((await visitor.get(path)).text);
  await eventually(async () => (await text('/activity?status=confirmed')).includes('Audit log anchor'));

  expect(await text('/activity')).toMatch(/Registration/);
  for (const path of ['/inbox', `/agents/${agent.id}`]) {
    const list = (await text(path)).split(/Recently confirmed|Latest/)[1].split('All its activity')[0];
    expect(list).toMatch(/alice.*7\.00 XLM/);
    expect(list).not.toMatch(/Registration|Recovery key/);
  }
});

describe.skipIf(missingSoroban())('a contract call', () => {
  let chain, agent, contractId, twin, hidden;
  const call = async (id, name, ...args) =>
    (
      await agent.api.post(
        `${agent.path}/intents`,
        { type: 'contract_call', contractId: id, function: name, args },
        WAIT,
      )
    ).body;
  const increment = () => call(contractId, 'increment', address(agent.address), { type: 'u32', value: 3 });

  beforeAll(async () => {
    chain = soroban(purser.ledgerUrl);
    agent = await purser.agent({}, { name: 'Research' });
    twin = lookAlikeOf(purser, agent.payee);
    contractId = await chain.deploy(agent.alice, 'hidden_transfer', chain.xlm, twin, XLM(60));
    await agent.setPolicy({
      allowedTypes: ['contract_call'],
      unknownDestination: 'requires_approval',
      allowedContracts: [
        { contractId, functions: ['increment'] },
        { contractId: chain.xlm, functions: ['approve'] },
      ],
    });
    hidden = await increment();
  });

  test('shows its hidden transfer first, with the warnings of a payment, and then counts as one', async () => {
    const page = await read(`/approvals/${hidden.approvalId}`);
    expect(effectOf(page)).toMatch(
      new RegExp(
        `^ ?What will happen Transfer 60.00 XLM to this address ?${twin} .*Look-alike address.*First payment`,
      ),
    );
    expect(textOf(page)).toMatch(
      new RegExp(`increment on the contract ${contractId}.*transfer Transfer on the contract ${chain.xlm}`),
    );

    await approve(purser.owner, hidden);
    await agent.reaches(hidden.id, 'confirmed');
    expect(await read(`/agents/${agent.id}`)).toContain('Busiest day 60.00');
    expect(await read(`/approvals/${(await increment()).approvalId}`)).not.toContain('First payment');
    expect(await read(`/activity.csv?search=${twin}&status=confirmed`)).toMatch(
      new RegExp(`"contract_call","60.0000000","XLM",,,"${twin}".*"transfer","${contractId}","increment"`),
    );
  });

  test('calls an allowance an allowance', async () => {
    const until = { type: 'u32', value: (await chain.server.getLatestLedger()).sequence + 10_000 };
    const amount = { type: 'i128', value: String(XLM(70)) };
    const { approvalId, intent } = await call(
      chain.xlm,
      'approve',
      address(agent.address),
      address(agent.payee),
      amount,
      until,
    );
    expect(effectOf(await read(`/approvals/${approvalId}`))).toContain(
      'Allowance 70.00 XLM may be taken by this address',
    );
    expect(textOf(await read('/'))).toContain('Allowance of 70.00 XLM');
    expect(slackMessage({ type: 'approval.requested', data: { intent } }).text).toContain(
      `an allowance of 70.0000000 XLM to ${agent.payee}`,
    );
  });

  test('keeps its strings as text, and out of what will happen', async () => {
    const { intentId } = await call(contractId, 'no_money_moves', {
      type: 'string',
      value: `<!channel>${HOSTILE}`,
    });
    const page = await read(`/intents/${intentId}`);
    expect(page).toContain('&lt;img src=x');
    for (const raw of ['<img src=x', '\u202E', '\u001B']) expect(page).not.toContain(raw);
    expect(effectOf(page)).not.toMatch(/no_money_moves|img/);
    const slack = slackMessage({ type: 'intent.denied', data: await agent.read(intentId) });
    expect(slack.text).not.toContain('no_money_moves');
    expect(JSON.stringify(slack.blocks)).toContain('no_money_moves(\\"&lt;!channel&gt;');
  });

  test.skipIf(missingChromium())(
    'fits a desk and a phone, as does the agent’s page',
    { timeout: 120_000 },
    async ({ onTestFinished }) => {
      const browser = await launchBrowser();
      onTestFinished(() => browser.close());
      const seen = { replies: [], faults: [] };
      const page = await openVisitor(browser, purser.url.replace('127.0.0.1', 'localhost'), seen);
      await page.goto('/');
      await page.getByLabel('Key', { exact: true }).fill(purser.owner.key);
      await page.getByRole('button', { name: 'Sign in with the key' }).click();
      await page.getByRole('navigation', { name: 'Sections' }).waitFor();
      const paths = { call: `/approvals/${(await increment()).approvalId}`, custody: `/agents/${agent.id}` };
      for (const [name, path] of Object.entries(paths)) {
        await page.goto(path);
        if (name === 'custody') await page.getByText('Withdraw…').click();
        await inspect(page, name);
      }
      expect(seen.faults).toEqual([]);
    },
  );
});
