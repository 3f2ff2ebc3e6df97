import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { formatAmount, toStroops } from '../../lib/core/amount.ts';
import { readable } from '../../lib/web/format.ts';
import {
  inspect,
  installWallet,
  launchBrowser,
  missingChromium,
  openVisitor,
  PHONE,
} from '../support/browser.ts';
import { startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';
import { HOSTILE, HOSTILE_MEMO, LIMITS, lookAlikeOf, setStored, UNUSED_PAYEE } from './world.ts';

vi.setConfig({ testTimeout: 240_000 });

// One story, in order: each test starts where the one before it ended.
describe.skipIf(missingChromium())('in a browser', () => {
  const seen = { replies: [], faults: [] };
  const seenByApprover = { replies: [], faults: seen.faults };
  const wendy = Keypair.random();
  const remainders = new Set();
  let purser, browser, origin, agent, host, unused, owner, approver, wallet;

  const press = (page, name) => page.getByRole('button', { name, exact: true }).click();
  const shows = (page, text) => page.getByText(text).first().waitFor();
  const confirmed = (page) => shows(page, 'The network took it into ledger');
  const ask = async (amount, extra) => {
    const { body } = await agent.pay(amount, { destination: 'Northwind Hosting', ...extra });
    remainders.add((await agent.budget()).data[0].remaining);
    return body;
  };

  async function signInByKey(page, key) {
    await page.goto('/');
    await page.getByLabel('Key', { exact: true }).fill(key);
    await press(page, 'Sign in with the key');
    await page.getByRole('navigation', { name: 'Sections' }).waitFor();
  }

  beforeAll(async () => {
    const env = {
      WALLET_OWNERS: `${wendy.publicKey()}=acme:wendy`,
      APPROVER_KEYS: `wendy=${wendy.publicKey()}`,
      SIGNED_APPROVAL_FROM: 'XLM=3000',
      SWEEP_SECONDS: '5',
    };
    [purser, browser] = await Promise.all([startPurser({ env, closeMs: 200 }), launchBrowser()]);
    origin = purser.url.replace('127.0.0.1', 'localhost');
    [host, unused] = [purser.others.account().publicKey(), purser.others.account().publicKey()];
    [owner, approver] = await Promise.all([
      openVisitor(browser, origin, seen),
      openVisitor(browser, origin, seenByApprover, PHONE),
    ]);
    wallet = await installWallet(owner, wendy);
  });
  afterAll(() => Promise.all([browser?.close(), purser?.stop()]));

  test('an owner signs in with a wallet, and is told where to start', async () => {
    await owner.goto('/');
    await owner.getByRole('button', { name: 'Sign in with Freighter' }).waitFor();
    await inspect(owner, 'sign-in');
    await press(owner, 'Sign in with Freighter');
    await shows(owner, 'Start with an agent');
    await inspect(owner, 'first-visit');

    const allowedDestinations = [
      { address: host, name: 'Northwind Hosting' },
      { address: unused, name: UNUSED_PAYEE },
    ];
    agent = await purser.agent(
      { limits: { XLM: LIMITS }, allowedDestinations, unknownDestination: 'requires_approval' },
      { name: 'Procurement' },
    );
  });

  test('an invited approver makes a passkey, and signs in again with it', async () => {
    await owner.goto('/people');
    await owner.getByLabel('Name', { exact: true }).fill('Carol');
    await press(owner, 'Invite');
    const link = await owner.locator('#invitation').textContent();
    await inspect(owner, 'invitation-link');

    await approver.goto(link);
    await inspect(approver, 'invitation');
    await press(approver, 'Make a passkey');
    await shows(approver, 'Nothing needs your approval');
    await approver.goto('/account');
    await press(approver, 'Sign out');
    await press(approver, 'Sign in with a passkey');
    await shows(approver, 'Nothing needs your approval');
  });

  test('a request appears by itself, is approved with the passkey, and confirms', async () => {
    const before = purser.sandbox.balance(host);
    const intent = await ask('1250.5', {
      reason: 'March hosting, as invoiced on the 3rd.',
      reference: 'INV-1042',
      memo: { type: 'id', value: '20417' },
    });
    await approver.getByRole('link', { name: 'Northwind Hosting' }).click();
    const effect = approver.getByRole('region', { name: 'What will happen' });
    expect(await effect.locator('.headline .address').textContent()).toBe(host);
    expect(await effect.innerText()).toMatch(/1,250\.50\s+XLM[^]*First payment to this address[^]*20417/);
    expect(await effect.innerText()).not.toContain('March hosting');
    expect(await approver.getByRole('region', { name: 'What the agent says' }).innerText()).toContain(
      'March hosting',
    );

    await press(approver, 'Approve with a passkey');
    await confirmed(approver);
    expect(purser.sandbox.balance(host) - before).toBe(XLM(1250.5));
    const { votes } = (await purser.owner.get(`/v1/approvals/${intent.approvalId}`)).body;
    expect(votes).toMatchObject([{ subject: 'Carol', signedBy: expect.stringMatching(/^passkey:/) }]);
    await approver.goto(`/intents/${intent.id}`);
  });

  test('updates leave the focus and a half-written comment alone, and a look-alike is rejected by keyboard', async () => {
    const twin = lookAlikeOf(purser, host);
    const intent = await ask('980', { destination: twin, reason: 'Northwind has new bank details. Urgent!' });
    await setStored(purser, intent.id, {
      untrustedValues: [{ field: 'destination', source: 'email', item: 0 }],
    });
    await approver.goto('/');
    const row = approver.locator(`a[href="/approvals/${intent.approvalId}"]`);
    await row.focus();
    await ask('640', { reference: 'INV-1043', memo: { type: 'id', value: '20417' } });
    await shows(approver, '640.00');
    expect(await row.evaluate((link) => link === document.activeElement)).toBe(true);

    await approver.keyboard.press('Enter');
    await shows(approver, 'which was paid before');
    await inspect(approver, 'approval-warnings');
    await press(approver, 'Approve without signing');
    await approver.getByText('Reject…').press('Enter');
    await approver.keyboard.press('Tab');
    await approver.keyboard.type('Not their');
    await ask('700');
    await approver.locator('#pending').getByText('3').waitFor();
    await approver.keyboard.type(' address');
    await approver.keyboard.press('Enter');
    await shows(approver, 'Rejected, and not paid');
    const { votes } = (await purser.owner.get(`/v1/approvals/${intent.approvalId}`)).body;
    expect(votes).toMatchObject([{ decision: 'reject', comment: 'Not their address' }]);
    expect(purser.sandbox.balance(twin)).toBe(XLM(10_000));
  });

  test('a large payment takes only a pinned wallet’s signature', async () => {
    const intent = await ask('3200', { memo: { type: 'id', value: '20417' } });
    await approver.goto(`/approvals/${intent.approvalId}`);
    await shows(approver, 'This approval must be signed');
    expect(await approver.getByRole('button', { name: /^Approve/ }).count()).toBe(0);

    await owner.goto(`/approvals/${intent.approvalId}`);
    wallet.declines = true;
    await press(owner, 'Approve with Freighter');
    await shows(owner, 'The user rejected this request.');
    wallet.declines = false;
    await press(owner, 'Approve with Freighter');
    await confirmed(owner);
    expect(wallet.signed.at(-1)).toBe(
      (await purser.owner.get(`/v1/approvals/${intent.approvalId}`)).body.message,
    );
    // The other approver's page has learnt of it.
    await confirmed(approver);
    expect(await approver.getByText('Reject…').count()).toBe(0);
  });

  test('a batch is searched and signed on a phone, and a large one takes a pinned wallet', async () => {
    const send = async (...amounts) => {
      const payments = amounts.map((amount, index) => ({
        destination: 'Northwind Hosting',
        asset: 'XLM',
        amount,
        memo: { type: 'id', value: String(index) },
      }));
      return (await agent.api.post(`${agent.path}/batches`, { payments })).body;
    };
    const before = purser.sandbox.balance(host);
    await approver.goto(`/approvals/${(await send('300', '201')).approvalId}`);
    await approver.getByRole('searchbox').fill('201');
    await approver.keyboard.press('Enter');
    await shows(approver, 'Rows that match');
    const found = approver.locator('#rows li');
    expect(await found.allInnerTexts()).toEqual([expect.stringMatching(/Row 2[^]*201\.00/)]);
    expect((await found.boundingBox()).y).toBeLessThan(PHONE.height);
    await press(approver, 'Approve with a passkey');
    await shows(approver, 'All paid');

    await owner.goto(`/approvals/${(await send('1600', '1500')).approvalId}`);
    await shows(owner, 'This approval must be signed');
    await press(owner, 'Approve with Freighter');
    await shows(owner, 'All paid');
    expect(purser.sandbox.balance(host) - before).toBe(XLM(3601));
  });

  test('an owner makes an agent on their own wallet, pays from it and signs', async () => {
    purser.sandbox.fund(wendy.publicKey());
    await owner.goto('/agents/new');
    await owner.getByLabel('Name', { exact: true }).fill('Treasury');
    await owner.getByLabel('Who signs').selectOption('wallet');
    await owner.getByLabel('Your account').fill(wendy.publicKey());
    await owner.getByLabel('First payee’s name').fill('Northwind');
    await owner.getByLabel('First payee’s address').fill(host);
    await press(owner, 'Create the agent');
    await owner.getByRole('link', { name: 'New payment' }).click();
    await owner.getByLabel('To', { exact: true }).fill('northwind');
    await owner.getByLabel('Amount').fill('12.5');
    await press(owner, 'Review');
    await shows(owner, 'Nothing has been sent yet');
    await inspect(owner, 'pay-review');
    const before = purser.sandbox.balance(host);
    await press(owner, 'Send it');

    await press(owner, 'Get a link for another wallet');
    const sep7 = new URL(await owner.getByRole('link', { name: 'Open in your wallet' }).getAttribute('href'));
    await inspect(owner, 'intent-to-sign');
    await press(owner, 'Sign with Freighter');
    await confirmed(owner);
    expect([sep7.protocol, sep7.searchParams.get('xdr')]).toEqual(['web+stellar:', wallet.signed.at(-1)]);
    expect(purser.sandbox.balance(host) - before).toBe(XLM(12.5));
  });

  test('an owner pauses and resumes an agent', async () => {
    await owner.goto('/agents');
    await press(owner, 'Pause Procurement');
    await owner.getByRole('button', { name: 'Resume Procurement' }).waitFor();
    expect((await agent.submit('1', { destination: host })).body.rule).toBe('agent_status');
    await press(owner, 'Resume Procurement');
    await owner.getByRole('button', { name: 'Pause Procurement' }).waitFor();
  });

  test('hostile text is shown as text', async () => {
    const intent = await ask('500', {
      reason: HOSTILE,
      reference: HOSTILE,
      memo: { type: 'text', value: HOSTILE_MEMO },
    });
    await approver.goto(`/approvals/${intent.approvalId}`);
    expect(await approver.locator('blockquote').innerText()).toBe(
      '=1+1<img src=x onerror=alert(1)>"\'⟨U+202E⟩⟨U+001B⟩[2J',
    );
    expect(await approver.locator('main img, main b').count()).toBe(0);
    // What is signed is the memo itself, not the way that it is shown.
    await press(approver, 'Approve with a passkey');
    await confirmed(approver);
  });

  test('the operator throws the kill switch, and everyone sees it', async () => {
    await approver.goto('/');
    const stuck = await ask('450');
    await setStored(purser, stuck.id, {
      status: 'dead_letter',
      error: { code: 'retries_exhausted', message: 'Gave up after 8 attempts.' },
    });
    const operator = await openVisitor(browser, origin, seen);
    await signInByKey(operator, purser.operator.key);
    await operator.getByLabel('Why?').fill('Drill');
    await press(operator, 'Stop all payments');
    await shows(operator, 'Engaged');
    expect((await agent.submit('1', { destination: host })).body.rule).toBe('kill_switch');
    await shows(approver, 'All payments are stopped');
  });

  test('Sealed: no reply held a key or a rule, and no page broke its CSP or called another host', async () => {
    await signInByKey(await openVisitor(browser, origin, seen), purser.owner.key);
    expect(seen.faults).toEqual([]);
    const forms = (amounts) =>
      amounts
        .map(toStroops)
        .flatMap((each) => [readable(each), formatAmount(each).slice(0, -5), String(each)]);
    const forbidden = [
      ...[purser.owner, purser.operator, agent.api].map(({ key }) => key),
      wendy.secret(),
      'psk_',
      ...forms([LIMITS.maxTxAmount, LIMITS.approvalThreshold]),
      UNUSED_PAYEE,
      unused.slice(-6),
      'allowedDestinations',
    ];
    const leaks = ({ replies }, secrets) =>
      replies.flatMap(({ url, text }) => {
        const joined = text.replace(/<\/?span>/g, '');
        return secrets.filter((secret) => joined.includes(secret)).map((secret) => ({ secret, url }));
      });
    expect(leaks(seenByApprover, [host]).length).toBeGreaterThan(5);
    expect(leaks(seen, forbidden)).toEqual([]);
    // Only an owner sees what is left.
    const left = forms([LIMITS.dailySpendingLimit, ...remainders]);
    expect(leaks(seen, left)).not.toEqual([]);
    expect(leaks(seenByApprover, [...forbidden, ...left])).toEqual([]);
  });
});
