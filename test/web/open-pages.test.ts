import { join } from 'node:path';
import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import {
  accessibilityFaults,
  DESK,
  injectWallet,
  launchBrowser,
  missingChromium,
  openVisitor,
  PHONE,
} from '../support/browser.ts';
import { startPurser } from '../support/purser.ts';
import { lookAlikeOf } from './world.ts';

vi.setConfig({ testTimeout: 120_000 });

// What only a browser can show. One story, in order.
describe.skipIf(missingChromium())('an open page', () => {
  const seen = { replies: [], faults: [] };
  const keys = { xBull: Keypair.random(), Hana: Keypair.random() };
  const LIMITS = { maxTxAmount: '9000', dailySpendingLimit: '90000' };
  let purser, browser, origin, agent, page;

  const press = (name, on = page) => on.getByRole('button', { name, exact: true }).click();
  const shows = (text, on = page) => on.getByText(text).first().waitFor();
  const inView = (text) =>
    page
      .getByText(text)
      .first()
      .evaluate((element) => {
        const { top, bottom } = element.getBoundingClientRect();
        return top >= 0 && bottom <= innerHeight;
      });
  const picture = async (name) =>
    process.env.SCREENSHOTS &&
    page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });

  beforeAll(async () => {
    const env = {
      WALLET_OWNERS: `${keys.xBull.publicKey()}=acme:xena,${keys.Hana.publicKey()}=acme:hana`,
      SWEEP_SECONDS: '5',
    };
    [purser, browser] = await Promise.all([startPurser({ env, closeMs: 200 }), launchBrowser()]);
    origin = purser.url.replace('127.0.0.1', 'localhost');
    agent = await purser.agent(
      { limits: { XLM: LIMITS }, unknownDestination: 'requires_approval', approvals: { required: 2 } },
      { name: 'Procurement' },
    );
    page = await openVisitor(browser, origin, seen, PHONE);
    page.setDefaultTimeout(20_000);
    for (const [name, keypair] of Object.entries(keys)) await injectWallet(page, name, keypair);
  });
  afterAll(() => Promise.all([browser?.close(), purser?.stop()]));

  test.each([
    ['Hana Wallet', 'hana'],
    ['xBull', 'xena'],
  ])('signs in with %s', async (wallet, subject) => {
    await page.context().clearCookies();
    await page.goto('/account');
    await press(`Sign in with ${wallet}`);
    await page.getByRole('heading', { name: subject, level: 1 }).waitFor();
  });

  test('follows its facts around what is being typed, and shows a first vote, signed by xBull, in view', async () => {
    const stranger = purser.others.account().publicKey();
    const { approvalId } = (await agent.pay('2500.1234567', { destination: stranger })).body;
    await page.goto(`/approvals/${approvalId}`);
    await page.getByText('Reject…').click();
    await page.getByLabel('Why?').fill('Half writ');
    await agent.setPolicy({
      allowedDestinations: [{ name: 'alice', address: agent.payee }, lookAlikeOf(purser, stranger)],
    });
    await purser.owner.patch(agent.path, { name: 'Purchasing' });
    await Promise.all([shows('Look-alike address'), shows('Purchasing')]);
    await page.keyboard.type('ten');
    expect(await page.getByLabel('Why?').inputValue()).toBe('Half written');

    expect(await page.getByRole('button', { name: 'Approve with Hana Wallet' }).count()).toBe(0);
    await page.getByLabel('I have read the warnings').check();
    await press('Approve with xBull');
    expect(await inView('Your approval is counted.')).toBe(true);
    expect(await inView('It waits for 1 more.')).toBe(true);
    await picture('first-vote-phone');
    const { votes } = (await purser.owner.get(`/v1/approvals/${approvalId}`)).body;
    expect(votes).toMatchObject([{ signedBy: keys.xBull.publicKey() }]);
  });

  test('keeps a refused field through an update, at the page’s own address', async () => {
    await page.goto(`/agents/${agent.id}`);
    await page.getByText('Withdraw…').click();
    await page.getByLabel('Amount').fill('1,000');
    await press('Send it to the treasury');
    await page.waitForFunction(() => document.activeElement.id === 'field-amount');
    await page.locator('main:not([data-pulse=stale])').waitFor();
    expect([page.url(), await inView('Write it without a comma')]).toEqual([
      `${origin}/agents/${agent.id}`,
      true,
    ]);
    expect(await page.getByLabel('Amount').inputValue()).toBe('1,000');
    expect(await accessibilityFaults(page)).toEqual([]);
    await picture('refused-phone');
  });

  test('exports what its controls say, without Show', async () => {
    for (const path of ['/activity', '/statement']) {
      await page.goto(path);
      await page.getByLabel('From (UTC)').fill('2020-03-01');
      await page.getByLabel('To (UTC)').fill('2020-03-31');
      const [download] = await Promise.all([page.waitForEvent('download'), press('Export CSV')]);
      expect(download.suggestedFilename()).toMatch(/2020-03-01.*2020-03-31\.csv$/);
    }
  });

  test('sends a form again after its first sending came to nothing', async () => {
    await page.goto('/agents');
    // A 204 leaves the page as it is, as stopping its load does.
    await page.route('**/status', (route) => route.fulfill({ status: 204 }), { times: 1 });
    await Promise.all([page.waitForResponse('**/status'), press('Pause Purchasing')]);
    await page.locator('form[aria-busy]').waitFor({ state: 'detached' });
    await press('Pause Purchasing');
    await shows('You paused the agent.');
    await press('Resume Purchasing');
    await shows('You resumed the agent.');
  });

  test('says in plain words that this device has the passkey already, and People shows its pin', async () => {
    const { id, invitation } = (
      await purser.owner.post('/v1/people', { subject: 'Carol', agentIds: [agent.id] })
    ).body;
    const carol = await openVisitor(browser, origin, seen);
    await carol.goto(invitation.url);
    await press('Make a passkey', carol);
    await shows('To approve', carol);
    await carol.waitForURL(`${origin}/`);
    await carol.goto((await purser.owner.post(`/v1/people/${id}/invitation`)).body.url);
    await press('Make a passkey', carol);
    await shows('This device already has your passkey.', carol);
    await carol.getByRole('link', { name: 'I have one already' }).waitFor();

    await page.setViewportSize(DESK);
    await page.goto('/people');
    await shows((await purser.owner.get('/v1/people')).body.data[0].passkeys[0].pin);
    await page.getByRole('link', { name: 'Change their agents' }).click();
    await shows('Taking an agent away');
    expect(await accessibilityFaults(page)).toEqual([]);
  });

  test('says that its session has ended, wherever it is scrolled to', async () => {
    await page.setViewportSize(PHONE);
    await page.goto('/agents/new');
    await page.getByRole('button', { name: 'Create the agent' }).scrollIntoViewIfNeeded();
    await page.context().clearCookies();
    expect(await inView('Sign in again')).toBe(true);
    expect(seen.faults).toEqual([]);
  });
});
