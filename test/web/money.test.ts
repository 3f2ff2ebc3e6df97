import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Asset, Operation } from '@stellar/stellar-sdk/base';
import { sql } from 'drizzle-orm';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { readable, shortAddress } from '../../lib/web/format.ts';
import { PAGES } from '../../lib/web/pages/index.ts';
import { settledStatement } from '../support/books.ts';
import {
  accessibilityFaults,
  DESK,
  keyboardFaults,
  launchBrowser,
  missingChromium,
  openVisitor,
  PHONE,
  spills,
} from '../support/browser.ts';
import { caller } from '../support/http.ts';
import { startPurser, WAIT } from '../support/purser.ts';
import { hrefOf, lookAlikeOf, rowsOn, signedIn, textOf } from './world.ts';

vi.setConfig({ testTimeout: 120_000, hookTimeout: 180_000 });

// One small firm, whose figures are checked by hand and whose every page is then opened in a browser.

const PAYEES = ['Northwind', 'Contoso', 'Fabrikam', 'Tailspin', 'Litware', 'Adatum', 'Proseware'];
const monthly = (monthlySpendingLimit) => ({ XLM: { monthlySpendingLimit } });

let purser, owner, scout, crawler, buyer, task, subtask, paid, waiting;

beforeAll(async () => {
  purser = await startPurser({ closeMs: 100, env: { SWEEP_SECONDS: '2' } });
  const { owner: api, others } = purser;
  await api.put('/v1/budgets/company', { limits: monthly('9000') });
  await api.put('/v1/budgets/research', { limits: monthly('1000'), parent: 'company' });
  const payees = PAYEES.map((name) => ({ name, address: others.account().publicKey() }));
  const hire = (name, team, dailySpendingLimit, budget, more = []) =>
    purser.agent(
      {
        allowedDestinations: [...payees, ...more],
        limits: { XLM: { maxTxAmount: '3000', dailySpendingLimit, approvalThreshold: '700' } },
        budgets: [budget],
      },
      { name, tags: { team } },
    );
  [scout, crawler] = await Promise.all([
    hire('Scout', 'research', '700', 'research'),
    hire('Crawler', 'research', '500', 'research'),
  ]);
  buyer = await hire('Procurement', 'operations', '5000', 'company', [
    { name: 'own', address: scout.address },
  ]);

  const start = async (api, name, totalSpendingLimit) => {
    const asked = { name, limits: { XLM: { totalSpendingLimit } }, expiresInSeconds: 3600 };
    const { body } = await api.post(`${crawler.path}/tasks`, asked);
    return { ...body, api: caller(purser.url, body.apiKey) };
  };
  task = await start(crawler.api, 'Price survey', '400');
  subtask = await start(task.api, 'Europe', '50');
  const payment = { type: 'payment', destination: 'Contoso', asset: 'XLM', amount: '20' };
  [paid] = await Promise.all([
    scout.pay('600', { destination: 'Northwind' }).then(({ body }) => body),
    crawler.pay('230', { destination: 'Contoso' }),
    subtask.api.post(`${crawler.path}/intents`, payment, WAIT),
    ...PAYEES.slice(2).map((destination, index) => buyer.pay(String(50 - index * 10), { destination })),
    buyer.pay('100', { destination: 'own' }),
    others.run(
      others.account(),
      Operation.payment({ destination: buyer.address, asset: Asset.native(), amount: '1234.5' }),
    ),
  ]);
  waiting = (await buyer.pay('2500.1234567', { destination: 'Northwind', reason: 'A year of hosting.' }))
    .body;
  for (const agent of [scout, crawler, buyer]) await settledStatement(purser, agent);
  await api.get('/v1/spend');
  await purser.services.db.sql.execute(
    sql`update spending set closed_at = closed_at - interval '29 days' where payee = 'Fabrikam'`,
  );
  owner = await signedIn(purser, api.key);
});
afterAll(() => purser.stop());

describe('the overview', () => {
  test('sums what was spent, but not between the owner’s agents, and what is reserved and held', async () => {
    const held = [scout, crawler, buyer].reduce(
      (sum, { address }) => sum + purser.sandbox.balance(address),
      0n,
    );
    const page = await owner.read('/');
    expect(page).toContain(
      `Spent today 950.00 XLM Spent in 30 days 1,000.00 XLM Reserved 2,500.1234567 XLM In agents’ accounts ${readable(held)} XLM`,
    );
    expect(page).toMatch(/Spend by team .* research 850\.00 operations 150\.00 Figures/);
    expect(page).toContain(
      'Northwind 600.00 Contoso 250.00 Fabrikam 50.00 Tailspin 40.00 Litware 30.00 All others 30.00',
    );
  });

  test('shows what waits, and the fullest first, with no more left than a budget above has', async () => {
    const page = await owner.read('/');
    expect(page).toMatch(/Waiting for you Inbox Northwind Procurement .* 2,500\.1234567 XLM/);
    expect(page).toContain('research Under company XLM this monthLow Spent 850.00 Reserved 0.00 Left 150.00');
    expect(page).toMatch(
      new RegExp(
        [
          'Scout XLM todayLow Spent 600.00 Reserved 0.00 Left 100.00',
          'Procurement XLM today Spent 250.00 Reserved 2,500.1234567 Left 2,249.8765433',
          'Crawler XLM today Spent 250.00 Reserved 0.00 Left 150.00 That is all that research has left.',
        ].join(' '),
      ),
    );
  });

  test('raises an alarm of each kind once, and each leads to its agents', async () => {
    const { sql: db } = purser.services.db;
    expect(await owner.read('/')).toMatch(/Alarms Budget running low research Spend/);
    await purser.owner.patch(scout.path, { status: 'paused' });
    await db.execute(
      sql`update lanes set spendable = 1, checked_at = now() + interval '1 day' where agent_id = ${buyer.id}`,
    );
    expect(await owner.read('/')).toContain(
      'Low on XLM for fees Procurement Budget running low research Paused by a person Scout',
    );
    for (const [query, found] of [
      ['alarm=low_fees', [buyer]],
      ['alarm=halted', []],
      ['search=team:+operations', [buyer]],
      ['search=team:res', []],
      [`search=${shortAddress(crawler.address)}`, [crawler]],
      ['search=team:research+CRAWL', [crawler]],
      [`search=${scout.address}`, [scout]],
    ])
      expect(rowsOn(await owner.get(`/agents?${String(query)}`)), query).toEqual(found.map(({ id }) => id));
  });

  test('takes an asset as a request may spell it', async () => {
    expect(await owner.read('/?asset=native')).toContain('Spent today 950.00 XLM');
    expect(await owner.read('/?asset=usdc')).toContain('Spent today 0.00 USDC by');
    expect((await owner.get('/?asset=gold')).status).toBe(400);
  });

  test('and its lists hold nothing of another owner’s, even while a slow sum is kept', async () => {
    await purser.stranger.post('/v1/agents', { name: 'theirs', tags: { team: 'theirs' } });
    const stranger = await signedIn(purser, purser.stranger.key);
    const { db } = purser.services;
    let slow = Promise.resolve('');
    await db.transaction(async (tx) => {
      await tx.execute(sql`lock table spending`);
      slow = owner.read('/');
      await sleep(1000);
    });
    expect(await slow).toContain('Northwind 600.00');
    for (const path of ['/', '/agents?search=r', '/budgets', '/tasks', '/batches', '/deposits'])
      expect(await stranger.read(path), path).not.toMatch(
        /research|Procurement|Northwind|survey|2,500|1,000/,
      );
  });
});

test('a budget’s page has those under it, its agents, and only their spend', async () => {
  expect(await owner.read('/budgets/company')).toMatch(
    /Spent 1,100\.00 Reserved 2,500\.1234567 Left 5,399\.8765433 .* 1 budget under it research .* 3 agents in it/,
  );
  expect(await owner.read('/budgets/research')).toMatch(
    /Scout 600\.00 Crawler 250\.00 Figures .* 2 agents in it/,
  );
});

test('a task counts those under it, leads to their requests, and can be ended', async () => {
  const page = await owner.get(`/tasks/${task.id}`);
  expect(textOf(page.text)).toContain(
    'Spent 20.00 Reserved 0.00 Left 150.00 That is all that research has left.',
  );
  expect(await owner.read(hrefOf(page, 'Europe'))).toMatch(
    /Left 30\.00 .* Its requests Contoso .* 20\.00 XLM/,
  );

  await owner.post(`/tasks/${subtask.id}/end`);
  expect((await subtask.api.get(`/v1/tasks/${subtask.id}`)).status).toBe(401);
  expect(await owner.read(`/tasks/${subtask.id}`)).toMatch(/You ended the task.* Europe Ended(?!.*Left)/);
  expect(rowsOn(await owner.get('/tasks'))).toEqual([subtask.id, task.id]);
  expect(rowsOn(await owner.get('/tasks?status=active'))).toEqual([task.id]);
  expect(rowsOn(await owner.get(`/tasks?agent=${scout.id}`))).toEqual([]);
});

test('deposits are listed across agents, and for one', async () => {
  expect(await owner.read('/deposits')).toMatch(/To Procurement From [^,]+, \S+ UTC 1,234\.50 XLM/);
  expect(await owner.read(`/deposits?agent=${scout.id}`)).toMatch(/^(?!.*1,234).*To Scout .* 100\.00 XLM/);
});

test('an intent’s timeline has each gate’s time, and what it waits for', async () => {
  const took = '(?:under 1 ms|[\\d.]+ m?s)';
  const done = await owner.read(`/intents/${paid.id}`);
  expect(done.match(new RegExp(`: passed ${took}`, 'g'))).toHaveLength(8);
  expect(done).toMatch(new RegExp(`${took} in all`));
  expect(await owner.read(`/intents/${waiting.id}`)).toContain(
    'Authorise : waiting Waiting for a person’s approval. Since',
  );
});

describe.skipIf(missingChromium())('in a browser', () => {
  const seen = { replies: [], faults: [] };
  const visitors = {};
  let browser, ids;

  beforeAll(async () => {
    if (process.env.SCREENSHOTS) await mkdir(process.env.SCREENSHOTS, { recursive: true });
    browser = await launchBrowser();
    for (const role of ['owner', 'operator']) {
      const page = await openVisitor(browser, purser.url.replace('127.0.0.1', 'localhost'), seen);
      await page.goto('/sign-in');
      await page.getByLabel('Key', { exact: true }).fill(purser[role].key);
      await page.keyboard.press('Enter');
      await page.getByRole('navigation', { name: 'Sections' }).waitFor();
      visitors[role] = page;
    }
    await owner.post('/people', { subject: 'Carol', [`agent:${buyer.id}`]: 'yes' });
    const twin = lookAlikeOf(purser, buyer.policy.allowedDestinations[0].address);
    await buyer.setPolicy({ unknownDestination: 'requires_approval' });
    const payments = [...PAYEES, 'Contoso', twin].map((destination, index) => ({
      destination,
      asset: 'XLM',
      amount: `${100 + index * 25}.5`,
      reference: `INV-${2040 + index}`,
    }));
    const batch = (await buyer.api.post(`${buyer.path}/batches`, { payments, reason: 'March invoices.' }))
      .body;
    ids = {
      batches: batch.id,
      'batch-approvals': batch.approvalId,
      agents: buyer.id,
      approvals: waiting.approvalId,
      budgets: 'company',
      intents: paid.id,
      people: hrefOf(await owner.get('/people'), 'Change their agents').split('/')[2],
      tasks: task.id,
    };
  });
  afterAll(() => browser?.close());

  const pages = PAGES.filter(({ method, page }) => method === 'GET' && !page).map(({ path }) => path);

  // SCREENSHOTS names a folder to keep a picture of each in.
  test.each([...pages, '/batch-approvals/:id'])(
    '%s is accessible and works by keyboard, on a desk and on a phone',
    async (pattern) => {
      const page = visitors[pattern === '/operator' ? 'operator' : 'owner'];
      for (const { size, viewport, colorScheme } of [
        { size: 'desk', viewport: DESK, colorScheme: 'light' },
        { size: 'phone', viewport: PHONE, colorScheme: 'dark' },
      ]) {
        await page.setViewportSize(viewport);
        await page.emulateMedia({ colorScheme });
        const reply = await page.goto(
          pattern.replace(':id', ids[pattern.split('/')[1]]).replace('batch-', ''),
        );
        expect(reply.status()).toBe(200);
        if (process.env.SCREENSHOTS) {
          const path = join(process.env.SCREENSHOTS, `${size}${pattern.replace(/\W+/g, '-')}.png`);
          await page.screenshot({ path, fullPage: true });
        }
        expect.soft(await keyboardFaults(page), size).toEqual([]);
        expect.soft(await accessibilityFaults(page), size).toEqual([]);
      }
      for (const percent of [100, 200])
        expect.soft(await spills(page, percent), `text at ${percent}%`).toEqual([]);
      expect(seen.faults).toEqual([]);
    },
  );
});
