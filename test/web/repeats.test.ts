import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { accessibilityFaults, launchBrowser, missingChromium, openVisitor } from '../support/browser.ts';
import { startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';
import { hiddenFields, setStored, signedIn } from './world.ts';

vi.setConfig({ testTimeout: 120_000 });

let purser;
beforeAll(async () => {
  purser = await startPurser();
});
afterAll(() => purser.stop());

const intentsOf = async (agent) => (await purser.owner.get(`${agent.path}/intents`)).body.data;
const listed = async (path, field, value) =>
  (await purser.owner.get(path)).body.data.filter((each) => each[field] === value);

describe.skipIf(missingChromium())('Once, in a browser', () => {
  let browser, page;
  const press = (name) => page.getByRole('button', { name, exact: true }).click();
  const confirmed = () => page.getByText('The network took it into ledger').first().waitFor();
  const reload = () => page.reload();
  // A page that answered a POST is not kept, so Back shows the browser's own offer to send it again.
  const back = () => page.goBack().catch((error) => expect(error.message).toContain('ERR_CACHE_MISS'));

  beforeAll(async () => {
    browser = await launchBrowser();
    page = await openVisitor(browser, purser.url.replace('127.0.0.1', 'localhost'), {
      replies: [],
      faults: [],
    });
    page.setDefaultTimeout(20_000);
    await page.goto('/');
    await page.getByLabel('Key', { exact: true }).fill(purser.owner.key);
    await press('Sign in with the key');
    await page.getByRole('navigation', { name: 'Sections' }).waitFor();
  });
  afterAll(() => browser.close());

  async function review(agent) {
    await page.goto(`/pay?agent=${agent.id}`);
    await page.getByLabel('To', { exact: true }).fill('alice');
    await page.getByLabel('Amount').fill('9');
    await press('Review');
  }

  test('send, Back and reload show the payment already made, however old it is', async () => {
    const agent = await purser.agent();
    await review(agent);
    await press('Send it');
    await confirmed();
    const paid = page.url();
    await setStored(purser, paid.split('/').at(-1), { updatedAt: new Date(0) });
    await back();
    await reload();
    expect(await page.content()).not.toContain('Nothing has been sent yet');
    expect(page.url()).toBe(paid);
    expect([(await intentsOf(agent)).length, agent.received()]).toEqual([1, XLM(9)]);
  });

  test('the same payment typed again is paid only by a button that says so, and then once', async () => {
    const agent = await purser.agent();
    const { id } = (await agent.pay('9')).body;
    await review(agent);
    await page.getByRole('heading', { name: 'Review' }).waitFor();
    expect(await page.getByRole('button', { name: 'Send it', exact: true }).count()).toBe(0);
    const earlier = page.getByRole('link', { name: 'See that payment' });
    expect(await earlier.getAttribute('href')).toBe(`/intents/${id}`);
    expect(await accessibilityFaults(page)).toEqual([]);
    await press('Pay it a second time');
    await confirmed();
    const second = page.url();
    await back();
    await reload();
    expect([page.url(), agent.received()]).toEqual([second, XLM(18)]);
  });

  test('Back and reload after a withdrawal leave nothing to send by one press', async () => {
    const agent = await purser.agent();
    await page.goto(`/agents/${agent.id}`);
    await page.getByText('Withdraw…').click();
    await page.getByLabel('Amount').fill('20');
    await press('Send it to the treasury');
    await confirmed();
    await back();
    await reload();
    expect(await page.getByLabel('Amount').inputValue()).toBe('');
    expect(await intentsOf(agent)).toHaveLength(1);
  });

  test('a reload of an invitation shows the same link, and adds nobody', async () => {
    const agent = await purser.agent({}, { name: 'invites' });
    const shown = () => page.locator('#invitation').textContent();
    await page.goto('/people');
    await page.getByLabel('Name', { exact: true }).fill('eve');
    await page.locator(`[name="agent:${agent.id}"]`).check();
    await press('Invite');
    const first = await shown();
    await reload();
    expect(await shown()).toBe(first);
    expect(await listed('/v1/people', 'subject', 'eve')).toHaveLength(1);

    await page.goto('/people');
    await press('New invitation link');
    const second = await shown();
    await reload();
    expect([await shown(), second === first]).toEqual([second, false]);
  });
});

test('Once: two reviews of one payment, in two tabs, pay once', async () => {
  const [agent, owner] = await Promise.all([purser.agent(), signedIn(purser, purser.owner.key)]);
  const fields = { agent: agent.id, type: 'payment', destination: 'alice', asset: 'XLM', amount: '9' };
  const review = async () => hiddenFields((await owner.post('/pay/review', fields)).text);
  const [one, other] = [await review(), await review()];
  const { location } = await owner.post('/pay', one);
  const second = await owner.post('/pay', other);
  expect(second.text).toContain(`href="${location}"`);
  expect(await intentsOf(agent)).toHaveLength(1);
});

test('Once: a form for a new agent makes one, however often it is sent, and another when it is changed', async () => {
  const owner = await signedIn(purser, purser.owner.key);
  const form = hiddenFields((await owner.get('/agents/new')).text);
  const send = async (name) => (await owner.post('/agents', { ...form, name })).location;
  const [first, again] = await Promise.all([send('formed'), send('formed')]);
  expect(again).toBe(first);
  expect(await listed('/v1/agents', 'name', 'formed')).toHaveLength(1);
  expect(await send('renamed')).toMatch(/^\/agents\/agt_/);
  expect(await listed('/v1/agents', 'name', 'renamed')).toHaveLength(1);
});
