import { readFile } from 'node:fs/promises';
import { sql } from 'drizzle-orm';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createClient } from '../../lib/client/index.ts';
import { formatAmount } from '../../lib/core/amount.ts';
import { hashOf } from '../../lib/core/hash.ts';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { PAGES } from '../../lib/web/pages/index.ts';
import { commandsFor, saved } from '../cli/terminal.ts';
import { buy, settle, settledStatement } from '../support/books.ts';
import { takeClock } from '../support/clock.ts';
import { caller, eventually } from '../support/http.ts';
import { startPurser, WAIT } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { muxed } from '../support/stellar.ts';
import { signedIn } from '../web/world.ts';

const MARCH = 'from=2040-03-01&to=2040-03-31';
const stroopsOf = (amount) => BigInt(amount.replace('.', ''));

let purser, owner, clock, purserAs, scout, seller, plain, auditor;
const paid = {};

beforeAll(async () => {
  clock = takeClock();
  clock.skip(Date.parse('2040-03-10T12:00:00Z') - Date.now());
  purser = await startPurser({ ledger: 'rpc', closeMs: 100 });
  ({ owner } = purser);
  purserAs = commandsFor(purser.url);
  // Before any agent, since it must reach those that come later.
  const key = await purserAs(owner)('keys', 'create', 'audrey', '--role', 'auditor', '--json');
  auditor = { ...caller(purser.url, key.json.apiKey), id: key.json.id };
  seller = await purser.agent({}, { name: 'seller', tags: { team: '=sales' } });
  plain = await purser.agent({}, { name: 'plain' });
  scout = await purser.agent({}, { name: 'scout', tags: { team: 'research', env: 'live' } });
  const others = [plain.payee, seller.address, muxed(seller.address, 1)].map((address) => ({ address }));
  await scout.setPolicy({ allowedDestinations: [...scout.policy.allowedDestinations, ...others] });

  const pay = async (name, agent, amount, extra) => {
    paid[name] = (await agent.pay(amount, extra)).body;
    expect(paid[name].status, JSON.stringify(paid[name])).toBe('confirmed');
  };
  await pay('first', scout, '1.5', { reason: '=why', reference: 'INV-1' });
  await pay('posing', scout, '2', { tags: { team: '=sales', job: 'crawl' } });
  await pay('sold', seller, '3', { reference: 'INV-1' });
  clock.skip(86_400_000);
  purser.sandbox.close();
  await pay('borrowed', plain, '4', { tags: { team: 'research' } });
  await pay('untagged', plain, '5');
  await pay('raw', scout, '0.0000006', { destination: plain.payee });
  await pay('moved', scout, '7', { destination: seller.address });
  await pay('movedToMuxed', scout, '8', { destination: muxed(seller.address, 1) });
  await owner.post(`${scout.path}/withdrawals`, { asset: 'XLM', amount: '9' }, WAIT);
  expect((await scout.pay('9999')).status).toBe(403);
  for (const agent of [scout, seller, plain]) await settledStatement(purser, agent);
});
afterAll(() => purser.stop().finally(() => clock.giveBack()));

describe('tags', () => {
  test('are in an intent’s hash when it has them, and change no other’s', () => {
    for (const { id: intentId, intent, intentHash } of [paid.first, paid.posing]) {
      const bound = {
        network: SANDBOX_PASSPHRASE,
        agentId: scout.id,
        agentAddress: scout.address,
        intentId,
        intent,
      };
      expect(hashOf('purser/intent/1', bound)).toBe(intentHash);
    }
    expect(paid.first.intent).not.toHaveProperty('tags');
    expect(paid.posing.intent.tags).toEqual({ team: '=sales', job: 'crawl' });
  });

  test('of an agent are replaced as a whole, and filter the list', async () => {
    const run = purserAs(owner);
    await run('agents', 'update', 'plain', '--tag', 'a:1', '--tag', 'b:x:y');
    expect((await run('agents', 'list', '--tag', 'b:x:y', '--json')).json).toMatchObject([
      { id: plain.id, tags: { a: '1', b: 'x:y' } },
    ]);
    expect((await owner.patch(plain.path, { tags: {} })).body.tags).toEqual({});
  });

  test.each([
    { 'a b': 'x' },
    { a: '' },
    { a: 'x,y' },
    { a: 1 },
    { a: '\0' },
    Object.fromEntries(Array.from({ length: 17 }, (_, n) => [`t${n}`, 'x'])),
  ])('refuse %j', async (tags) => {
    expect((await owner.patch(plain.path, { tags })).status).toBe(400);
    expect((await plain.submit('1', { tags })).status).toBe(400);
  });
});

describe('across an owner’s agents', () => {
  const idsAt = async (path, who = owner) => (await who.get(path)).body.data.map(({ id }) => id);
  const ids = (...names) => names.map((name) => paid[name].id);

  test('intents are filtered, and their own tags do not override their agent’s', async () => {
    expect(await idsAt('/v1/intents?reference=INV-1')).toEqual(ids('sold', 'first'));
    expect(await idsAt('/v1/intents?tag=team:=sales')).toEqual(ids('sold'));
    expect(await idsAt('/v1/intents?tag=team:research,job:crawl')).toEqual(ids('posing'));
    expect(await idsAt(`${scout.path}/intents?tag=team:research,job:crawl`)).toEqual(ids('posing'));
    expect(await idsAt(`${scout.path}/intents?tag=team:=sales`)).toEqual([]);
    expect(await idsAt(`/v1/intents?agentId=${plain.id}`)).toEqual(ids('untagged', 'borrowed'));
    expect(await idsAt('/v1/intents?status=denied')).toHaveLength(1);
  });

  test('intents come in pages, newest first', async () => {
    const list = createClient({ url: purser.url, apiKey: owner.key }).intents.listAll({
      tag: { team: 'research' },
    });
    const found = [];
    for (let page = {}; page.nextCursor !== null; found.push(...page.data))
      page = await list.page({ limit: 2, cursor: page.nextCursor });
    expect(found.slice(2).map(({ id }) => id)).toEqual(
      ids('movedToMuxed', 'moved', 'raw', 'borrowed', 'posing', 'first'),
    );
    expect((await purserAs(owner)('intents', 'list', '--tag', 'team:research', '--json')).json).toEqual(
      found,
    );
  });

  test('balances equal the ledger’s', async () => {
    const { json } = await purserAs(owner)('balances', '--json');
    expect(json).toMatchObject(
      [scout, plain, seller].map(({ id, address }) => ({
        agentId: id,
        asOf: expect.stringMatching(/^2040-03-11/),
        balances: [{ asset: 'XLM', balance: formatAmount(purser.sandbox.balance(address)) }],
      })),
    );
    expect((await owner.get('/v1/balances?tag=env:live&status=active')).body.data).toMatchObject([
      { agentName: 'scout' },
    ]);
    expect((await owner.get('/v1/balances?status=paused')).body.data).toEqual([]);
  });

  test('Separate: nothing is shown of agents out of reach', async () => {
    for (const path of ['/v1/intents', '/v1/intents?tag=job:crawl', '/v1/balances', '/v1/spend'])
      expect((await purser.stranger.get(path)).body.data).toEqual([]);
    for (const path of ['/v1/intents', '/v1/balances', '/v1/spend'])
      expect((await purser.stranger.get(`${path}?agentId=${scout.id}`)).status).toBe(404);
    expect(await idsAt('/v1/intents?tag=team:research', await plain.approver())).toEqual(ids('borrowed'));
  });
});

describe('the spend report', () => {
  const rowsAt = async (query) =>
    (await owner.get(`/v1/spend?${MARCH}&${query}`)).body.data.map(({ group, amount, count }) => [
      ...Object.values(group),
      Number(amount),
      count,
    ]);

  test('equals the statements, less the moves between the owner’s agents', async () => {
    const own = [seller.address, muxed(seller.address, 1)];
    const sums = {};
    for (const { agentId, data } of (await owner.get(`/v1/statement?${MARCH}`)).body.data) {
      for (const { kind, time, payee, counterparty, amount } of data[0].lines) {
        const key = [agentId, payee ?? counterparty, time.slice(0, 10)].join();
        if (kind === 'payment' && !own.includes(counterparty))
          sums[key] = (sums[key] ?? 0n) - stroopsOf(amount);
      }
    }
    const { data, warnings } = (await owner.get(`/v1/spend?${MARCH}&by=agent,payee,day`)).body;
    expect(
      Object.fromEntries(
        data.map(({ group: { agent, payee, day }, amount }) => [
          [agent, payee, day].join(),
          stroopsOf(amount),
        ]),
      ),
    ).toEqual(sums);
    expect(warnings).toEqual([]);
    expect(await rowsAt('')).toEqual([[15.5000006, 6]]);
  });

  test('groups and filters by tag, where the agent’s counts', async () => {
    expect(await rowsAt('by=tag:team')).toEqual([
      ['=sales', 3, 1],
      ['research', 7.5000006, 4],
      [null, 5, 1],
    ]);
    expect(await rowsAt('by=tag:job,day&tag=team:research')).toEqual([
      ['crawl', '2040-03-10', 2, 1],
      [null, '2040-03-10', 1.5, 1],
      [null, '2040-03-11', 4.0000006, 2],
    ]);
    expect(await rowsAt(`by=agent&agentId=${plain.id}`)).toEqual([[plain.id, 'plain', 9, 2]]);
    expect(await rowsAt('asset=USDC')).toEqual([]);
    expect((await owner.get('/v1/spend?to=2040-03-10')).body.data).toMatchObject([{ amount: '6.5000000' }]);
  });

  test('as CSV holds no formula, and is the same from the command', async () => {
    const { text } = await owner.get('/v1/spend?by=tag:team,payee&format=csv');
    expect(text).toContain(
      `"tag:team","payee","asset","issuer","amount","count"\r\n"'=sales","alice","XLM",,"3.0000000","1"\r\n`,
    );
    expect((await purserAs(owner)('spend', '--by', 'tag:team,payee', '--csv')).stdout).toBe(`\uFEFF${text}`);
    expect((await purserAs(owner)('spend', '--by', 'tag:team')).stdout).toMatch(
      /research +7\.5000006 +4 +XLM/,
    );
  });

  test('is the same once its movements are booked again, as after an upgrade', async () => {
    const read = async () => [
      await rowsAt('by=agent,day'),
      (await owner.get(`${seller.path}/deposits`)).body,
    ];
    const before = await read();
    await purser.services.db.sql.execute(sql`update movements set booking = 'again'`);
    expect(await read()).toEqual(before);
  });

  test.each(['by=team', 'by=tag:', 'by=', "by=tag:a'b", 'tag=team', 'tag=a:1,a:2', 'from=2041-01-01'])(
    'refuses %s',
    async (query) => {
      expect((await owner.get(`/v1/spend?${query}`)).body).toMatchObject({
        status: 400,
        code: 'invalid_request',
      });
    },
  );
});

describe('a statement in pages', () => {
  const books = (limit) =>
    createClient({
      url: purser.url,
      apiKey: owner.key,
      fetch: (url, init) => fetch(url.replace('limit=5000', `limit=${limit}`), init),
    }).books;
  const lasting = (statements) =>
    statements.map(({ agentId, from, to, data }) => ({ agentId, from, to, data }));

  test.each([1, 2, 3])('of %i adds up to the whole', async (limit) => {
    for (const to of ['2040-03-10', '2040-03-31']) {
      const whole = (await owner.get(`/v1/statement?to=${to}`)).body.data;
      expect(lasting(await books(limit).statements({ to }))).toEqual(lasting(whole));
    }
  });

  test('gives each payment’s reason and submitter, and links to the next page', async () => {
    const { body } = await owner.get(`${scout.path}/statement?limit=2`);
    expect(body.data[0].lines.at(-1)).toMatchObject({
      kind: 'payment',
      reason: '=why',
      submittedBy: `agent:${scout.id}`,
    });
    const { text, headers } = await owner.get(`${scout.path}/statement?limit=2&format=csv`);
    expect(text).toContain(`"'=why","agent:${scout.id}"`);
    const next = await owner.get(
      `${scout.path}/statement${/<(.*)>; rel="next"/.exec(headers.get('link'))[1]}`,
    );
    expect(next.text).toContain(`"opening",,,"${body.data[0].closing}"`);
  });

  test('refuses a cursor that is made up, altered, or another’s', async () => {
    const { nextCursor } = (await owner.get(`${scout.path}/statement?limit=2`)).body;
    const altered = Buffer.from(
      Buffer.from(nextCursor, 'hex').toString().replace('XLM":"', 'XLM":"1'),
    ).toString('hex');
    for (const [who, path] of [
      [owner, `${scout.path}/statement?cursor=12`],
      [owner, `${scout.path}/statement?cursor=${altered}`],
      [owner, `${seller.path}/statement?cursor=${nextCursor}`],
      [purser.stranger, `/v1/statement?cursor=${nextCursor}`],
    ])
      expect((await who.get(path)).body.detail).toMatch(/^cursor: /);
  });

  test('of any length comes whole from the command, in replies that Lambda can give', async () => {
    // They cancel out, so the ledger's balance still closes the books.
    const changes = JSON.stringify(
      ['1', '-1', '2', '-2'].map((amount) => ({ asset: 'XLM', amount, counterparty: plain.payee })),
    );
    const { db } = purser.services;
    await db.sql.execute(sql`
      insert into movements (agent_id, ledger, place, closed_at, hash, successful, fee, source_fee, changes, signed, nonces, verdict, booking, memo)
      select ${plain.id}, 0, n, '2040-02-01T00:00:00Z', md5(n::text), true, 0, 0, ${changes}::text::jsonb, false, '[]', 'other', 'done',
        jsonb_build_object('type', 'text', 'value', repeat('"', 28))
      from generate_series(1, 5100) as n`);
    const path = `${plain.path}/statement?to=2040-02-01`;
    expect((await owner.get(path)).body.code).toBe('statement_too_large');
    const page = await owner.get(`${path}&limit=5000`);
    expect(page.body.data[0].lines).toHaveLength(4 * 2500);
    expect(JSON.stringify(page.text).length).toBeLessThan(6e6);
    const { stdout } = await purserAs(owner)('statement', '--agent', plain.id, '--to', '2040-02-01', '--csv');
    expect([stdout.match(/"deposit"/g).length, stdout.match(/\uFEFF|"tx_hash"/g).length]).toEqual([
      2 * 5100,
      2,
    ]);
    await db.sql.execute(sql`delete from movements where ledger = 0`);
  });
});

describe('one export of every agent’s activity', () => {
  const verify = async (lines, ...more) =>
    (await purserAs({})('audit', 'verify', await saved(lines.join('\n')), '--json', ...more)).json;
  async function exported() {
    const file = await saved('');
    const { head } = (await purserAs(auditor)('audit', 'export', file, '--json')).json;
    return { file, head, lines: (await readFile(file, 'utf8')).trimEnd().split('\n') };
  }

  test('verifies, and shows a record that is edited and a chain that is cut or dropped', async () => {
    const { head, lines } = await exported();
    expect(await verify(lines, '--head', head)).toMatchObject({
      agents: 3,
      records: lines.length - 1,
      head,
      broken: null,
    });
    const at = lines.findIndex((line) => line.includes('"1.5000000"'));
    expect((await verify(lines.with(at, lines[at].replace('1.5000000', '1.4000000')))).broken).toMatchObject({
      kind: 'edited',
      line: at + 1,
    });
    const manifest = JSON.parse(lines[0]);
    expect((await verify(lines.toSpliced(manifest.chains[0].records, 1))).broken.kind).toBe('cut_off');
    expect((await verify([...lines, lines[1]])).broken.kind).toBe('reordered');
    const others = lines.slice(1).filter((line) => JSON.parse(line).agentId !== plain.id);
    expect((await verify([lines[0], ...others])).broken.message).toContain(plain.id);
    const without = JSON.stringify({
      ...manifest,
      chains: manifest.chains.filter(({ agentId }) => agentId !== plain.id),
    });
    expect((await verify([without, ...others], '--head', head)).broken.kind).toBe('rewritten');
    expect((await verify([without, ...others], '--since', await saved(lines[0]))).broken.kind).toBe(
      'removed',
    );
  });

  test('must hold all of an earlier one', async () => {
    const earlier = await exported();
    await owner.patch(plain.path, { persona: 'Brief.' });
    const later = await exported();
    expect((await verify(later.lines, '--since', earlier.file)).broken).toBeNull();
    expect((await verify(earlier.lines, '--since', later.file)).broken.kind).toBe('cut_off');
  });
});

test('spend is grouped by the budgets that it drew on at the time, and by the task that paid', async () => {
  const limits = { XLM: { dailySpendingLimit: '100' } };
  await owner.put('/v1/budgets/company', { limits });
  await owner.put('/v1/budgets/lab', { limits, parent: 'company' });
  const agent = await purser.agent();
  await agent.pay('1');
  await agent.setPolicy({ budgets: ['lab'] });
  await agent.pay('2');
  const task = (await agent.api.post(`${agent.path}/tasks`, { name: 'crawl', limits, expiresInSeconds: 600 }))
    .body;
  const payment = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '4' };
  await caller(purser.url, task.apiKey).post(`${agent.path}/intents`, payment, WAIT);
  // With no statement first: the report itself reads what has just been paid.
  const by = (groups) =>
    eventually(async () => {
      const { warnings, data } = (await owner.get(`/v1/spend?agentId=${agent.id}&by=${groups}`)).body;
      return warnings.length === 0 && data.map(({ group, amount }) => [group, Number(amount)]);
    }, 'a whole report');
  expect(await by('budget')).toEqual([
    [{ budget: 'company' }, 6],
    [{ budget: 'lab' }, 6],
    [{ budget: null }, 1],
  ]);
  expect(await by('task')).toEqual([
    [{ task: task.id, taskName: 'crawl' }, 4],
    [{ task: null, taskName: null }, 3],
  ]);
});

// test/api/routes.test.ts tries an auditor on every route of the API.
describe('an auditor', () => {
  test('reads every page that an owner does, and can send no form', async () => {
    const browser = await signedIn(purser, auditor.key);
    const ownerBrowser = await signedIn(purser, owner.key);
    for (const { method, path: pattern } of PAGES) {
      const path = pattern.replace(':id', pattern.startsWith('/intents') ? paid.first.id : scout.id);
      if (method === 'POST') expect((await browser.post(path, {})).status, path).toBe(403);
      else expect((await browser.get(path)).status, path).toBe((await ownerBrowser.get(path)).status);
    }
    expect((await browser.get('/agents')).text).toContain('scout');
    expect((await browser.post('/sign-out', {})).location).toBe('/sign-in');
  });

  test.skipIf(missingSoroban())(
    'is never given an x402 header, whose payment is spend once it is settled',
    async () => {
      const chain = soroban(purser.ledgerUrl);
      const agent = await purser.agent({ allowedTypes: ['x402'] });
      const { id } = (await buy(agent, chain, '20000000')).body;
      const header = await eventually(async () => (await agent.read(id)).paymentHeader, 'the header');
      for (const path of [
        `/v1/intents/${id}`,
        '/v1/intents',
        `${agent.path}/intents`,
        `${agent.path}/activity`,
      ]) {
        const { text } = await auditor.get(path);
        expect(text).toContain(id);
        expect(text).not.toContain(header);
      }
      await settle(agent, chain, id);
      await agent.reaches(id, 'confirmed');
      await settledStatement(purser, agent);
      expect((await auditor.get(`/v1/spend?by=payee&agentId=${agent.id}`)).body.data).toMatchObject([
        { group: { payee: 'alice' }, amount: '2.0000000' },
      ]);
    },
  );

  test('has a key for no agent in particular, which is recorded, rotated and revoked', async () => {
    expect(
      (await owner.post('/v1/keys', { role: 'auditor', subject: 'a', agentIds: [scout.id] })).status,
    ).toBe(400);
    expect((await owner.post('/v1/keys', { role: 'approver', subject: 'a' })).status).toBe(400);
    const { apiKey } = (await owner.post(`/v1/keys/${auditor.id}/rotate`, { graceSeconds: 0 })).body;
    const rotated = caller(purser.url, apiKey);
    expect([(await auditor.get('/v1/me')).status, (await rotated.get('/v1/me')).body.role]).toEqual([
      401,
      'auditor',
    ]);
    await owner.delete(`/v1/keys/${auditor.id}`);
    expect((await rotated.get('/v1/me')).status).toBe(401);
    const records = (await purser.operator.get('/v1/activity')).body.data.filter(
      ({ details }) => details?.keyId === auditor.id,
    );
    expect(records.map(({ event }) => event)).toEqual(['key.revoked', 'key.rotated', 'key.issued']);
  });
});
