import { Keypair } from '@stellar/stellar-sdk/base';
import { eq, sql } from 'drizzle-orm';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { attempts } from '../../lib/db/schema/attempts.ts';
import { PAGES } from '../../lib/web/pages/index.ts';
import { startModelServer } from '../support/model-server.ts';
import { startPurser, WAIT } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';
import { hiddenFields, HOSTILE, HOSTILE_MEMO, lookAlikeOf, setStored, signedIn } from './world.ts';

const POLICY = { limits: { XLM: { dailySpendingLimit: '100000' } }, unknownDestination: 'requires_approval' };

let purser, model, agent, people, outsiders, anonymous;

beforeAll(async () => {
  model = await startModelServer({ intents: [] });
  purser = await startPurser({ env: { ...model.env.ollama, SWEEP_SECONDS: '5' }, closeMs: 100 });
  const [own, sibling] = await Promise.all([purser.agent(POLICY), purser.agent()]);
  agent = own;
  const enter = ({ key }) => signedIn(purser, key);
  people = {
    owner: await enter(purser.owner),
    approver: await enter(await agent.approver()),
    operator: await enter(purser.operator),
  };
  outsiders = { owner: await enter(purser.stranger), approver: await enter(await sibling.approver('dan')) };
  anonymous = await signedIn(purser);
});
afterAll(() => Promise.all([purser.stop(), model.close()]));

const waiting = async (extra) => (await agent.pay('50', extra)).body;
const payment = () => ({ agent: agent.id, type: 'payment', destination: 'alice', asset: 'XLM', amount: '1' });
const reviewed = async (fields = payment()) =>
  hiddenFields((await people.owner.post('/pay/review', fields)).text);
const firstId = (page, pattern) => pattern.exec(page.text)[1];

describe('Separate', () => {
  const [OWNER, DECIDERS, OPERATOR] = [['owner'], ['owner', 'approver'], ['operator']];
  const ALL = [...DECIDERS, 'operator'];
  const ofAgent = (fields) => () => ({ id: agent.id, fields });
  const ofIntent = async () => ({ id: (await waiting()).id });
  const ofApproval = async () => {
    const { approvalId, intentHash } = await waiting();
    return { id: approvalId, fields: { intentHash } };
  };
  const limits = { XLM: { dailySpendingLimit: '5' } };
  const ofBudget = async () => ({ id: (await purser.owner.put('/v1/budgets/team', { limits })).body.name });
  const ofTask = async () => ({
    id: (await agent.api.post(`${agent.path}/tasks`, { name: 'job', limits, expiresInSeconds: 600 })).body.id,
  });
  const ofBatch = async () => {
    const payments = [{ destination: 'alice', asset: 'XLM', amount: '50' }];
    return { id: (await agent.api.post(`${agent.path}/batches`, { payments })).body.id };
  };
  let invited = 0;
  const invitation = () => ({ fields: { subject: `eve ${++invited}`, [`agent:${agent.id}`]: 'yes' } });
  const ofPerson = async () => {
    await people.owner.post('/people', invitation().fields);
    return { id: firstId(await people.owner.get('/people'), /\/people\/([\w-]+)\/remove/) };
  };
  const ofSession = async (role) => {
    const { key } = role === 'operator' ? purser.operator : await agent.approver('frank');
    const other = await signedIn(purser, key);
    const id = firstId(await other.get('/account'), /id="row-(ses[\w-]+)"/);
    return { id, as: role === 'approver' && other };
  };

  // Who may use it, what they get, and a fresh request. One with a request is hidden from outsiders.
  const rows = {
    'GET /': [ALL, { owner: 200, approver: 200, operator: 303 }],
    'GET /inbox': [DECIDERS, 200],
    'GET /approvals/:id': [DECIDERS, 200, ofApproval],
    'POST /approvals/:id/approve': [DECIDERS, 303, ofApproval],
    'POST /approvals/:id/reject': [DECIDERS, 303, ofApproval],
    'GET /agents': [OWNER, 200],
    'GET /agents/new': [OWNER, 200],
    'POST /agents': [OWNER, 400],
    'GET /agents/:id': [OWNER, 200, ofAgent()],
    'GET /agents/:id/log': [OWNER, 200, ofAgent()],
    'POST /agents/:id/status': [DECIDERS, { owner: 303, approver: 403 }, ofAgent({ status: 'active' })],
    'POST /agents/:id/name': [OWNER, 303, ofAgent({ name: 'renamed' })],
    'POST /agents/:id/withdrawals': [
      OWNER,
      303,
      ofAgent({ asset: 'XLM', amount: '1', idempotencyKey: 'web_1' }),
    ],
    'POST /agents/:id/close': [OWNER, 409, ofAgent({ idempotencyKey: 'web_2' })],
    'GET /batches': [DECIDERS, 200],
    'GET /batches/:id': [DECIDERS, 200, ofBatch],
    'POST /batches/:id/cancel': [OWNER, 303, ofBatch],
    'POST /batches/:id/retry': [OWNER, 409, ofBatch],
    'GET /budgets': [OWNER, 200],
    'GET /budgets/:id': [OWNER, 200, ofBudget],
    'GET /tasks': [OWNER, 200],
    'GET /tasks/:id': [OWNER, 200, ofTask],
    'POST /tasks/:id/end': [OWNER, 303, ofTask],
    'GET /deposits': [OWNER, 200],
    'GET /statement': [OWNER, 200],
    'GET /statement.csv': [OWNER, 200],
    'GET /intents/:id': [DECIDERS, 200, ofIntent],
    'POST /intents/:id/cancel': [['owner', 'operator'], 303, ofIntent],
    'POST /intents/:id/retry': [['owner', 'operator'], 409, ofIntent],
    'POST /intents/:id/envelope': [OWNER, 409, ofIntent],
    'POST /intents/:id/signature': [OWNER, 400, ofIntent],
    'GET /activity': [DECIDERS, 200],
    'GET /activity.csv': [DECIDERS, 200],
    'GET /pay': [OWNER, 200],
    'POST /pay/review': [OWNER, 200, () => ({ fields: payment() })],
    'POST /pay/edit': [OWNER, 200],
    'POST /pay': [OWNER, 303, async () => ({ fields: { ...(await reviewed()), csrf: undefined } })],
    'GET /people': [OWNER, 200],
    'POST /people': [OWNER, 200, invitation],
    'GET /people/:id': [OWNER, 200, ofPerson],
    'POST /people/:id/agents': [OWNER, 303, async () => ({ ...(await ofPerson()), ...invitation() })],
    'POST /people/:id/invite': [OWNER, 200, ofPerson],
    'POST /people/:id/remove': [OWNER, 303, ofPerson],
    'GET /account': [ALL, 200],
    'POST /sessions/:id/revoke': [ALL, 303, ofSession],
    'GET /operator': [OPERATOR, 200],
    'POST /operator/kill-switch': [OPERATOR, 400],
    'POST /operator/hold': [OPERATOR, 400],
  };

  test('every page has a row', () => {
    expect(Object.keys(rows).toSorted()).toEqual(
      PAGES.map(({ method, path }) => `${method} ${path}`).toSorted(),
    );
  });

  test.each(Object.entries(rows))('%s lets in only its roles', async (route, [roles, status, prepare]) => {
    const [method, pattern] = route.split(' ');
    const send = (who, { id, fields } = {}, headers) => {
      const path = pattern.replace(':id', id);
      return method === 'GET'
        ? who.get(path)
        : who.post(path, JSON.parse(JSON.stringify(fields ?? {})), headers);
    };
    const request = (await prepare?.()) ?? {};

    expect((await send(anonymous, request)).location).toMatch(/^\/sign-in\?/);
    for (const role of ALL.filter((other) => !roles.includes(other)))
      expect((await send(people[role], request)).status, role).toBe(403);
    for (const role of prepare ? roles.filter((allowed) => allowed in outsiders) : []) {
      const hidden = await send(outsiders[role], request);
      expect(hidden.status, `another ${role}`).toBe(404);
      if (request.id)
        expect(hidden.text).toBe((await send(outsiders[role], { ...request, id: 'absent' })).text);
    }
    if (method === 'POST') {
      const who = people[roles[0]];
      expect((await send(who, { ...request, fields: { ...request.fields, csrf: 'stale' } })).status).toBe(
        403,
      );
      expect((await send(who, request, { origin: 'https://elsewhere.example' })).status).toBe(403);
    }
    for (const [index, role] of roles.entries()) {
      const fresh = index === 0 || method === 'GET' ? request : await prepare?.(role);
      const reply = await send(fresh?.as || people[role], fresh);
      expect(reply.status, role).toBe(status[role] ?? status);
      expect(reply.location ?? '').not.toContain('/sign-in');
      expect(reply.headers.get('content-security-policy')).toMatch(
        /^default-src 'none'; script-src 'self'; style-src 'self';/,
      );
    }
  });

  test('lists hold nothing of another owner’s, nor of an agent that an approver does not serve', async () => {
    await waiting({ reference: 'PRIVATE-1' });
    for (const path of ['/', '/activity', '/activity.csv', `/activity?agent=${agent.id}`]) {
      expect((await people.approver.get(path)).text, path).toContain('alice');
      for (const outsider of Object.values(outsiders))
        expect((await outsider.get(path)).text, path).not.toContain('alice');
    }
  });

  test('the sign-in page, invitations and assets need no session', async () => {
    expect((await anonymous.get('/sign-in?error=call+this+number')).text).not.toContain('call this number');
    expect((await anonymous.get('/invite?token=absent')).status).toBe(404);
    const { status, headers } = await anonymous.get('/assets/purser.css');
    expect([status, headers.get('content-type')]).toEqual([200, 'text/css; charset=utf-8']);
    expect((await anonymous.get('/assets/purser.css', { 'if-none-match': headers.get('etag') })).status).toBe(
      304,
    );
    expect((await anonymous.get('/assets/build.ts')).status).toBe(404);
  });
});

test('markup, overrides, escapes and formulas in every text field stay text in pages and CSV', async () => {
  const payee = purser.others.account().publicKey();
  const hostile = await purser.agent(
    { allowedDestinations: [{ address: payee, name: HOSTILE }] },
    { name: HOSTILE },
  );
  const fields = {
    destination: HOSTILE,
    reason: `\n ${HOSTILE}`,
    reference: HOSTILE,
    memo: { type: 'text', value: HOSTILE_MEMO },
  };
  const { id, approvalId } = (await hostile.pay('60', fields)).body;
  await setStored(purser, id, { untrustedValues: [{ field: 'amount', source: HOSTILE, item: 0 }] });
  const approver = await signedIn(purser, (await hostile.approver(HOSTILE)).key);
  const pages = [await approver.get('/'), await approver.get(`/approvals/${approvalId}`)];
  await approver.post(`/approvals/${approvalId}/reject`, { comment: HOSTILE });

  const invited = await people.owner.post('/people', { subject: HOSTILE, [`agent:${hostile.id}`]: 'yes' });
  pages.push(await anonymous.get(firstId(invited, /(\/invite\?token=[\w-]+)/)));
  const search = `/activity?search=${encodeURIComponent(HOSTILE)}`;
  for (const path of [
    `/approvals/${approvalId}`,
    `/intents/${id}`,
    '/agents',
    `/agents/${hostile.id}`,
    `/agents/${hostile.id}/log`,
    search,
    '/people',
    '/account',
    '/pay',
  ])
    pages.push(await people.owner.get(path));
  const typed = { ...payment(), agent: hostile.id, destination: HOSTILE, reason: HOSTILE };
  pages.push(
    await people.owner.post('/pay/review', typed),
    await people.owner.post('/pay/review', { ...typed, amount: HOSTILE }),
  );
  await people.operator.post('/operator/kill-switch', { engaged: 'true', reason: HOSTILE });
  pages.push(await people.operator.get('/operator'));
  await people.operator.post('/operator/kill-switch', { engaged: 'false' });

  for (const [index, { text }] of pages.entries()) {
    expect(text, `page ${index}`).toContain(
      '=1+1&lt;img src=x onerror=alert(1)&gt;&quot;&#39;⟨U+202E⟩⟨U+001B⟩[2J',
    );
    for (const raw of ['<img src=x', '<b>', '\u202E', '\u001B'])
      expect(text, `page ${index}`).not.toContain(raw);
  }

  const [, row, end] = (await approver.get('/activity.csv')).text.split('\r\n');
  const cells = [...row.matchAll(/"((?:[^"]|"")*)"/g)].map(([, cell]) => cell.replaceAll('""', '"'));
  expect(end).toBe('');
  expect(
    cells.filter((cell) => cell === `'=1+1<img src=x onerror=alert(1)>"'⟨U+202E⟩⟨U+001B⟩[2J`),
  ).toHaveLength(4);
  expect(cells).toEqual(
    expect.arrayContaining(['rejected', '60.0000000', payee, 'text:=<b>"⟨U+202E⟩⟨U+001B⟩[2J']),
  );
  expect(cells.filter((cell) => /^\s*[=+@-]/.test(cell))).toEqual([]);
});

describe('an approval warns', () => {
  const warningsFor = async (payer, extra, owner = people.owner) => {
    const { text } = await owner.get(`/approvals/${(await payer.pay('50', extra)).body.approvalId}`);
    return {
      text: text.replace(/<\/?span>/g, ''),
      titles: [...text.matchAll(/class="notice \w+">[^]*?<strong>(.*?)<\/strong>/g)].map(
        ([, title]) => title,
      ),
    };
  };

  test('of a first payment, a new memo and a look-alike, and quotes only an address that has been paid', async () => {
    const payer = await purser.agent(POLICY);
    const twin = { destination: lookAlikeOf(purser, payer.payee) };
    const first = await warningsFor(payer, twin);
    expect(first.titles).toEqual(['Look-alike address', 'First payment to this address']);
    expect(first.text).not.toContain(payer.payee);

    const memo = { type: 'id', value: '7' };
    expect((await payer.pay('1', { memo })).body.status).toBe('confirmed');
    expect((await warningsFor(payer, twin)).text).toContain(payer.payee);
    expect((await warningsFor(payer, { memo })).titles).toEqual([]);
    expect((await warningsFor(payer, { memo: { type: 'id', value: '8' } })).titles).toEqual([
      'Different memo',
    ]);
    expect((await warningsFor(payer, {})).titles).toEqual(['Different memo']);
  });

  test('by recent payments only, and a busy agent pushes out no other’s', async () => {
    const [busy, quiet] = await Promise.all([purser.agent(POLICY), purser.agent(POLICY)]);
    await Promise.all([busy.pay('1'), quiet.pay('1')]);
    const { id } = (await busy.pay('50', { destination: purser.others.account().publicKey() })).body;
    await purser.services.db.sql.execute(sql`
      insert into intents (id, agent_id, intent, intent_hash, status, decision, submitted_by, created_at, updated_at)
      select n, agent_id, intent, '', 'confirmed', decision, '', now(), now()
      from intents, generate_series(1, 5000) n where id = ${id}`);
    expect((await warningsFor(busy, {})).titles).toEqual(['First payment to this address']);
    expect((await warningsFor(quiet, {})).titles).toEqual([]);
  });

  test('of outside text, and quotes the part that holds the value, as text and among the agent’s words', async () => {
    const destination = purser.others.account().publicKey();
    const secret = Keypair.random().secret();
    const filler = 'Kind regards.\n'.repeat(100);
    const text = `FIRST ${filler} <b>New account</b> ${destination} ${secret} ${filler} LAST`;
    model.script = { intents: [{ type: 'payment', destination, asset: 'XLM', amount: '5' }] };
    const context = [
      { source: 'email', text: 'UNRELATED' },
      { source: 'email', text },
    ];
    const asked = await agent.api.post(
      `${agent.path}/instructions`,
      { instruction: 'Pay 5 XLM for the invoice', context },
      WAIT,
    );
    const { id, approvalId } = await agent.reaches(asked.body.intentIds[0], 'awaiting_approval');
    for (const path of [`/approvals/${approvalId}`, `/intents/${id}`]) {
      const page = (await people.approver.get(path)).text;
      const [says] = /<section class="card claims"[^]*?<\/section>/.exec(page);
      expect(says).toContain(`&lt;b&gt;New account&lt;/b&gt; ${destination}`);
      expect(page.replace(says, '')).not.toContain('New account');
      for (const absent of ['FIRST', 'LAST', 'UNRELATED', secret]) expect(page).not.toContain(absent);
    }
  });

  test.each(['USDC', 'U5DC', 'XLM'])('of the asset %s from another issuer', async (code) => {
    const [real, copy] = [`USDC:${Keypair.random().publicKey()}`, `${code}:${Keypair.random().publicKey()}`];
    const limits = { maxTxAmount: '9', dailySpendingLimit: '9', approvalThreshold: '9' };
    await agent.setPolicy({ allowedAssets: ['XLM', real], limits: { ...POLICY.limits, [real]: limits } });
    const review = async (asset) => (await people.owner.post('/pay/review', { ...payment(), asset })).text;
    expect(await review(copy)).toContain('Look-alike asset');
    expect(await review(real)).not.toContain('Look-alike asset');
  });
});

describe('paying from a page', () => {
  test('Once: a review that is sent twice pays once, with the very characters that were typed', async () => {
    const payer = await purser.agent();
    const form = await reviewed({
      ...payment(),
      agent: payer.id,
      amount: ' 2.5 ',
      memoType: 'text',
      memo: 'a\u200Db&c',
    });
    const [first, second] = await Promise.all([
      people.owner.post('/pay', form),
      people.owner.post('/pay', form),
    ]);
    expect(second.location).toBe(first.location);
    const { intent } = await payer.reaches(first.location.split('/').at(-1), 'confirmed');
    expect([intent.memo.value, payer.received()]).toEqual(['a\u200Db&c', XLM(2.5)]);
    expect((await people.owner.get(`/agents/${payer.id}`)).text).toContain('Busiest day 2.50');
  });

  test('a trustline is added, and the agent’s balance names its issuer', async () => {
    const { asset, keypair } = purser.others.issuer();
    const limits = { maxTxAmount: '9', dailySpendingLimit: '9', approvalThreshold: '9' };
    const holder = await purser.agent({ allowedAssets: [asset], limits: { [asset]: limits } });
    const { location } = await people.owner.post(
      '/pay',
      await reviewed({ agent: holder.id, type: 'trustline', asset }),
    );
    await holder.reaches(location.split('/').at(-1), 'confirmed');
    expect((await people.owner.get(location)).text).toContain('Start holding');
    expect((await people.owner.get(`/agents/${holder.id}`)).text).toContain(
      `by ${keypair.publicKey().slice(0, 6)}…`,
    );
  });

  test('a payee whose address has changed since the review is not paid', async () => {
    const form = await reviewed();
    await agent.setPolicy({
      allowedDestinations: [{ name: 'alice', address: Keypair.random().publicKey() }],
    });
    const { status, text } = await people.owner.post('/pay', form);
    await agent.setPolicy({});
    expect([status, text.includes('changed meanwhile')]).toEqual([409, true]);
  });

  test('a mistake is named and the rest is kept; a secret is refused and never sent back', async () => {
    const mistaken = await people.owner.post('/pay/review', {
      ...payment(),
      amount: '1,5',
      reference: 'INV-7',
    });
    expect([mistaken.status, /without a comma[^]*value="INV-7"/.test(mistaken.text)]).toEqual([400, true]);
    for (const reason of [Keypair.random().secret(), purser.owner.key, agent.api.key]) {
      const { status, text } = await people.owner.post('/pay/review', { ...payment(), reason });
      expect([status, text.includes(reason)]).toEqual([400, false]);
    }
  });
});

test('an agent made on a page has no key, since nobody could be given one', async () => {
  const id = (await people.owner.post('/agents', { name: 'keyless' })).location.split('/').at(-1);
  expect((await purser.owner.get(`/v1/agents/${id}`)).body.name).toBe('keyless');
  expect((await purser.owner.get('/v1/keys?limit=200')).text).not.toContain(id);
  expect((await purser.owner.get(`/v1/agents/${id}/activity`)).text).not.toContain('key.issued');
});

test('the chart counts the last 30 days, and activity merges agents newest first', async () => {
  const [one, other] = await Promise.all([purser.agent(), purser.agent()]);
  const paid = [];
  for (const [payer, amount] of [
    [one, '9'],
    [other, '1'],
    [one, '2'],
    [one, '3'],
  ])
    paid.push((await payer.pay(amount)).body.id);
  await purser.services.db.sql
    .update(attempts)
    .set({ closedAt: new Date(Date.now() - 31 * 86_400_000) })
    .where(eq(attempts.intentIds, [paid[0]]));
  expect((await people.owner.get(`/agents/${one.id}`)).text).toMatch(/>5\.00<[^]{0,200}in 30 days/);
  const listed = [...(await people.owner.get('/activity')).text.matchAll(/id="row-([\w-]+)"/g)];
  expect(listed.slice(0, 4).map(([, id]) => id)).toEqual(paid.toReversed());
});

test('activity filters by text, status and whole UTC days', async () => {
  const { id } = await waiting({ reference: '100%_Filter' });
  await setStored(purser, id, { createdAt: new Date('2020-03-31T23:59:59Z') });
  const count = async (query) =>
    (await people.owner.get(`/activity.csv?${query}`)).text.split('\r\n').length - 2;
  expect(await count('search=%25_filter')).toBe(1);
  expect(await count('from=2020-03-31&to=2020-03-31&status=awaiting_approval')).toBe(1);
  expect(await count('to=2020-03-30')).toBe(0);
  expect(await count('from=2020-04-01&to=2020-12-31')).toBe(0);
  expect(await count('to=2020-03-31&status=confirmed')).toBe(0);
  for (const query of ['from=31/03/2020', 'from=0000-01-01', 'status=paid', 'search=%00', 'cursor=x'])
    expect((await people.owner.get(`/activity?${query}`)).status, query).toBe(400);
});

test('the operator’s page lists a dead letter, and tries it again', async () => {
  const { id } = await waiting();
  await setStored(purser, id, { status: 'dead_letter' });
  expect((await people.operator.get('/operator')).text).toContain(`/intents/${id}/retry`);
  expect((await people.operator.post(`/intents/${id}/retry`, { back: '/operator' })).location).toBe(
    '/operator',
  );
  await agent.reaches(id, 'awaiting_approval');
});
