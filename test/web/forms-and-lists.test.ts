import { Operation } from '@stellar/stellar-sdk/base';
import { sql } from 'drizzle-orm';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { toStroops } from '../../lib/core/amount.ts';
import { shortAddress } from '../../lib/web/format.ts';
import { PAGES } from '../../lib/web/pages/index.ts';
import { startPurser } from '../support/purser.ts';
import { startTask } from '../support/tasks.ts';
import { faultsOn, hiddenFields, hrefOf, rowsOn, signedIn, textOf } from './world.ts';

let purser, agent, owner, auditor;
beforeAll(async () => {
  purser = await startPurser();
  [agent, owner] = await Promise.all([purser.agent(), signedIn(purser, purser.owner.key)]);
  const { body } = await purser.owner.post('/v1/keys', { role: 'auditor', subject: 'audrey' });
  auditor = await signedIn(purser, body.apiKey);
});
afterAll(() => purser.stop());

const BROWSING = { accept: 'text/html,*/*' };

describe('a mistake is named in plain words, at its field', () => {
  const payment = () => ({
    agent: agent.id,
    type: 'payment',
    destination: 'alice',
    asset: 'XLM',
    amount: '1',
  });
  test.each([
    [
      '/agents',
      { name: '  ', maxTxAmount: '1,000' },
      { name: 'Fill this in.', maxTxAmount: 'Write it without a comma, such as 1000 or 1.5.' },
    ],
    ['/pay/review', { memoType: 'text', memo: 'x'.repeat(29) }, { memo: 'Use at most 28 characters.' }],
    ['/pay/review', { destination: 'bob' }, { destination: expect.stringMatching(/^This is neither a G…/) }],
    ['/pay/review', { amount: '0' }, { amount: expect.stringMatching(/^Write a number above zero/) }],
    ['/agents/:id/name', { name: ' ' }, { name: 'Fill this in.' }],
    ['/agents/:id/withdrawals', { asset: 'XLM', idempotencyKey: 'k' }, { amount: 'Fill this in.' }],
    ['/people', { subject: 'ann' }, { agentIds: 'Choose at least one agent.' }],
  ])('%s with %j', async (path, fields, faults) => {
    const reply = await owner.post(path.replace(':id', agent.id), {
      ...(path === '/pay/review' && payment()),
      ...fields,
    });
    expect([reply.status, faultsOn(reply)]).toEqual([400, faults]);
    expect(textOf(reply.text)).toContain('That did not go through See what is marked below.');
  });

  test.each(['/activity', '/activity.csv', '/statement', '/statement.csv'])(
    'From after To, on %s',
    async (path) => {
      for (const reader of [owner, auditor]) {
        const reply = await reader.get(`${path}?from=2026-03-02&to=2026-03-01`);
        expect([reply.status, faultsOn(reply)]).toEqual([
          400,
          { from: 'From is after To. Choose an earlier day.' },
        ]);
        expect(reply.text).not.toContain('Nothing matches');
      }
    },
  );
});

test('an auditor is offered a look at an approval, and no decision', async () => {
  const { id, approvalId } = (await agent.pay('60')).body;
  expect(await owner.read(`/intents/${id}`)).toContain('Review and decide');
  const page = await auditor.get(`/intents/${id}`);
  expect(page.text).toContain(`/approvals/${approvalId}`);
  expect(page.text).not.toContain('and decide');
  await agent.api.post(`/v1/intents/${id}/cancel`);
});

test('a blank limit says what it will be', async () => {
  expect(await owner.read('/agents/new')).toMatch(
    /Blank is 100\.00\..*Blank is 500\.00\..*Blank is 50\.00\./,
  );
  const { location } = await owner.post('/agents', { name: 'blank' });
  expect((await purser.owner.get(`/v1${location}/policy`)).text).toContain(
    '"dailySpendingLimit":"500.0000000"',
  );
});

test('every page names a query parameter that it does not take, is given twice, or cannot read', async () => {
  const paths = PAGES.filter(({ method, roles }) => method === 'GET' && roles.includes('owner')).map(
    ({ path }) => path,
  );
  for (const path of [...paths, '/sign-in', '/invite']) {
    const { status, text } = await owner.get(`${path.replace(':id', agent.id)}?stauts=failed`);
    expect([status, text.includes('“stauts”, which this page does not take')], path).toEqual([400, true]);
  }
  expect(hrefOf(await owner.get('/activity?status=failed&utm=1'), 'Go on without it')).toBe(
    '/activity?status=failed',
  );
  expect(await owner.read('/activity?status=failed&status=denied')).toContain('gives “status” twice');
  expect(faultsOn(await owner.get('/activity?status=paid'))).toEqual({ status: 'Choose one from the list.' });
  expect(await owner.read('/pay?type=swap')).toContain('type: This must be payment or trustline.');
  expect(faultsOn(await owner.get('/pay?agent=absent'))).toHaveProperty('agent');
  expect(await owner.read('/agents?cursor=x')).toContain('a page that this list does not have');
});

test('someone who browses gets a page with a way on, and a program gets JSON', async () => {
  const missing = await owner.get('/activty', BROWSING);
  expect([missing.status, hrefOf(missing, 'Back to Purser')]).toEqual([404, '/']);
  expect(missing.headers.get('content-security-policy')).toContain("default-src 'none'");
  expect(textOf((await owner.post('/sign-out', { csrf: 'stale' }, BROWSING)).text)).toContain('out of date');
  expect((await owner.post('/pay', { memo: 'x'.repeat(70_000) }, BROWSING)).text).toContain('<h1>');
  for (const reply of [await owner.get('/activty'), await owner.get('/v1/absent', BROWSING)])
    expect(JSON.parse(reply.text).code).toBe('not_found');
  for (const { path, page } of PAGES.filter(({ method }) => method === 'POST'))
    if (!PAGES.some((other) => other.method === 'GET' && other.path === path))
      expect((await owner.get(path.replace(':id', 'x'), BROWSING)).location, path).toBe(
        page.replace(':id', 'x'),
      );
});

test('a new agent’s page says how to connect, and its first request works', async () => {
  const { location } = await owner.post('/agents', { name: 'new' });
  const id = location.split('/').at(-1);
  const { text } = await owner.get(location);
  expect(text).toMatch(/<details class="card" open>\s*<summary><h2>Connect to it/);
  expect(text).toContain(`claude mcp add --transport http purser ${purser.url}/mcp --header`);
  expect(text).toContain(`purser keys create agent --role agent --agent ${id}`);
  const { apiKey } = (
    await purser.owner.post('/v1/keys', { role: 'agent', subject: 'agent', agentIds: [id] })
  ).body;
  const [, url] = /curl (\S+) --header &quot;Authorization: Bearer \$PURSER_API_KEY/.exec(text);
  const reply = await fetch(url, { headers: { authorization: `Bearer ${apiKey}` } });
  expect((await reply.json()).data).toMatchObject([{ asset: 'XLM', remaining: '500.0000000' }]);
  expect((await owner.get(location)).text).not.toContain('psk_');
});

test('search finds what a row shows, and nothing by chance', async () => {
  const [hosting, stranger] = [purser.others.account().publicKey(), purser.others.account().publicKey()];
  const { asset } = purser.others.issuer();
  const payer = await purser.agent(
    { allowedDestinations: [{ name: 'Hosting', address: hosting }] },
    { name: 'Scout' },
  );
  const ask = async (amount, extra) => {
    const { body } = await payer.pay(amount, { destination: 'hosting', ...extra });
    return body.intentId ?? body.id;
  };
  const invoice = await ask('12.345678', { reference: 'INV-1031' });
  const byAddress = await ask('2', { destination: hosting });
  const usdc = await ask('150', { asset, destination: stranger });
  const large = await ask('1500');
  const { txHash } = await payer.read(invoice);
  for (const [search, found] of [
    ['12.345678', [invoice]],
    ['USDC', [usdc]],
    [shortAddress(stranger), [usdc]],
    [stranger, [usdc]],
    ['hosting INV-1031', [invoice]],
    ['hosting', [large, byAddress, invoice]],
    ['150', [usdc]],
    ['1,500.00 XLM', [large]],
    ['scout denied', [large, usdc]],
    [txHash, [invoice]],
    [txHash.slice(20, 25), []],
    ['[', []],
  ])
    expect(rowsOn(await owner.get(`/activity?search=${encodeURIComponent(search)}`)), search).toEqual(found);
});

test('activity has dates, a count and Previous, and a row leads back to the list that it was in', async () => {
  const payer = await purser.agent();
  const { intentId } = (await payer.pay('101')).body;
  await purser.services.db.sql.execute(sql`
    insert into intents (id, agent_id, intent, intent_hash, status, decision, submitted_by, created_at, updated_at)
    select n, agent_id, intent, '', 'denied', decision, '', '2020-03-31T10:20:00Z', now()
    from intents, generate_series(1, 110) n where id = ${intentId}`);
  const list = `/activity?agent=${payer.id}&status=denied`;
  const first = await owner.get(list);
  expect(textOf(first.text)).toMatch(/111 requests .*31 Mar 2020, 10:20 UTC/);
  const second = await owner.get(hrefOf(first, 'Next'));
  const third = await owner.get(hrefOf(second, 'Next'));
  expect([hrefOf(first, 'Previous'), hrefOf(second, 'Previous'), hrefOf(third, 'Previous')]).toEqual([
    undefined,
    list,
    hrefOf(first, 'Next'),
  ]);
  expect(rowsOn(third)).toHaveLength(11);

  const row = await owner.get(hrefOf(second, 'alice'));
  const links = row.text.split('<main');
  expect(links.map((text) => hrefOf({ text }, 'Activity'))).toEqual(Array(2).fill(hrefOf(first, 'Next')));
  expect((await owner.get(`/intents/${intentId}?list=//elsewhere.example`)).status).toBe(400);
  expect(
    (await owner.get(`/activity.csv?status=denied&from=2020-03-01&to=2020-03-31`)).headers.get(
      'content-disposition',
    ),
  ).toContain('purser-activity-denied-from-2020-03-01-to-2020-03-31.csv');
});

test('every other filtered list is led back to as well, also from a row within a row', async () => {
  const payer = await purser.agent({}, { name: 'Finder' });
  await (await startTask(purser, payer)).pay('101');
  const payments = [{ destination: 'alice', asset: 'XLM', amount: '60' }];
  const { approvalId } = (await payer.api.post(`${payer.path}/batches`, { payments })).body;
  for (const [list, ...steps] of [
    ['/agents?search=Finder', ['Finder', 'Agents'], ['alice', 'Agent']],
    [`/tasks?agent=${payer.id}`, ['job', 'Tasks'], ['alice', 'Task']],
    [`/batches?agent=${payer.id}`, ['Batch of 1 payment', 'Batches'], ['alice', 'Batch']],
    [`/approvals/${approvalId}?search=60`, ['alice', 'Approval']],
  ]) {
    const linkOn = async (path, label) =>
      hrefOf({ text: (await owner.get(path)).text.split('<main')[1] }, label);
    let from = list;
    for (const [row, back] of steps) {
      const opened = await linkOn(from, row);
      expect(await linkOn(opened, back), back).toBe(from);
      from = opened;
    }
  }
});

test('a task of a deactivated agent has nothing left', async () => {
  const payer = await purser.agent();
  const { id } = await startTask(purser, payer);
  await purser.owner.patch(payer.path, { status: 'deactivated' });
  for (const path of [`/tasks/${id}`, `/tasks?agent=${payer.id}`])
    expect(await owner.read(path)).toMatch(/^(?!.*Left).*agent is deactivated.*Spent 0\.00/);
});

test('a form leads back only to one of these pages', async () => {
  const rename = async (back) =>
    (await owner.post(`${agent.path.slice(3)}/name`, { name: 'test', back })).location;
  expect(await rename('/agents?cursor=9')).toBe('/agents?cursor=9');
  expect(await rename('//elsewhere.example/')).toBe(`/agents/${agent.id}`);
  expect(hiddenFields((await owner.get('/agents?cursor=9')).text).back).toBe('/agents?cursor=9');
});

test('with channels, the export’s fees add up to the statement’s, and it says who paid', async () => {
  const payer = await purser.agent();
  await payer.pay('1');
  const { address: key } = (await purser.operator.post('/v1/lanes/key')).body;
  const channel = purser.others.account();
  await purser.others.run(channel, Operation.setOptions({ signer: { ed25519PublicKey: key, weight: 1 } }));
  await purser.operator.post('/v1/lanes', { address: channel.publicKey() });
  const before = purser.sandbox.balance(channel.publicKey());
  await Promise.all(['2', '3', '4', '5'].map((amount) => payer.pay(amount)));

  const [names, ...lines] = (await owner.get(`/activity.csv?agent=${payer.id}`)).text
    .trim()
    .split('\r\n')
    .map((line) => line.replaceAll('"', '').split(','));
  const column = (name) => lines.map((cells) => cells[names.indexOf(name)]);
  const total = (name) => column(name).reduce((sum, cell) => sum + toStroops(cell || '0'), 0n);
  expect(new Set(column('fee_paid_by'))).toEqual(new Set(['agent', 'channel']));
  expect(total('channel_fee_xlm')).toBe(before - purser.sandbox.balance(channel.publicKey()));
  const fees = async () =>
    toStroops((await purser.owner.get(`${payer.path}/statement`)).body.data[0].totals.fees);
  await expect.poll(fees, { timeout: 20_000 }).toBe(total('fee_xlm'));
});
