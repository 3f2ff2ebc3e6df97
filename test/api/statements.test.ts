import { Asset, Operation } from '@stellar/stellar-sdk/base';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { formatAmount } from '../../lib/core/amount.ts';
import { commandsFor } from '../cli/terminal.ts';
import { settledStatement } from '../support/books.ts';
import { takeClock } from '../support/clock.ts';
import { approve, startPurser } from '../support/purser.ts';
import { sdkAsset } from '../support/stellar.ts';
import { signedIn } from '../web/world.ts';
import { sized } from '../support/soak.ts';

const DAY_MS = 86_400_000;
const stroopsOf = (amount) => BigInt(amount.replace('.', ''));
const deposit = (destination, amount) => Operation.payment({ destination, asset: Asset.native(), amount });

describe.each([
  ['horizon', 1],
  ['rpc', 2],
])('a generated month, on %s', (ledger, seed) => {
  const DAYS = 31;
  // A week in which both seeds have a deposit, a failure and payments at once.
  const [BUSY_FROM, BUSY_TO] = sized([18, 25], [0, DAYS]);
  const dayOf = (index) => `2040-03-${String(index + 1).padStart(2, '0')}`;
  const deeds = fc.record({
    deed: fc.constantFrom('deposit', 'deposit token', 'pay', 'pay token', 'pay at once', 'fail'),
    amount: fc.bigInt({ min: 1n, max: 49_000_000n }).map(formatAmount),
  });
  const [plan] = fc.sample(
    fc.array(fc.array(deeds, { maxLength: 3 }), { minLength: DAYS, maxLength: DAYS }),
    { seed, numRuns: 1 },
  );

  test(
    'each statement’s closing balance equals the ledger’s, to the stroop',
    { timeout: 180_000 },
    async () => {
      const clock = takeClock();
      clock.skip(Date.parse(`${dayOf(0)}T12:00:00Z`) - Date.now());
      const purser = await startPurser({
        ledger,
        faults: true,
        closeMs: 25,
        env: { CHANNEL_ACCOUNTS: '1' },
      });
      try {
        const { others, sandbox, proxy } = purser;
        const usd = others.issuer();
        const limits = {
          XLM: {},
          [usd.asset]: { maxTxAmount: '100', dailySpendingLimit: '500', approvalThreshold: '50' },
        };
        const agent = await purser.agent({
          allowedAssets: ['XLM', usd.asset],
          limits,
          haltAfterFailures: null,
        });
        await usd.trustedBy(agent.alice);
        await agent.pay(undefined, { type: 'trustline', asset: usd.asset, destination: undefined });
        await usd.send(agent.address, '500');
        await usd.send(agent.payee, '1');

        const DEEDS = {
          deposit: (amount) => others.run(agent.alice, deposit(agent.address, amount)),
          'deposit token': (amount) => usd.send(agent.address, amount),
          pay: (amount) => agent.pay(amount),
          'pay token': (amount) => agent.pay(amount, { asset: usd.asset }),
          'pay at once': (amount) => Promise.all([1, 2, 3].map(() => agent.pay(amount))),
          // The payee fills its trustline between the simulation and the ledger.
          async fail(amount) {
            const limit = formatAmount(sandbox.balance(agent.payee, usd.asset));
            const trust = (to) =>
              others.run(agent.alice, Operation.changeTrust({ asset: sdkAsset(usd.asset), limit: to }));
            let filled;
            proxy.intercept(async (request) => {
              if (request.kind === 'submit') await (filled ??= trust(limit));
              return request.forward();
            });
            expect((await agent.pay(amount, { asset: usd.asset })).body.status).toBe('failed');
            proxy.intercept(null);
            await trust(undefined);
          },
        };
        const closings = [];
        for (const day of plan.fill([], 0, BUSY_FROM).fill([], BUSY_TO)) {
          for (const { deed, amount } of day) await DEEDS[deed](amount);
          closings.push([sandbox.balance(agent.address), sandbox.balance(agent.address, usd.asset)]);
          clock.skip(DAY_MS);
          sandbox.close();
        }

        const month = await settledStatement(purser, agent, 'from=2040-03-01&to=2040-03-31');
        const both = (statement, part) => statement.data.map((asset) => stroopsOf(asset[part]));
        expect(month.warnings).toEqual([]);
        expect([both(month, 'opening'), both(month, 'closing')]).toEqual([[0n, 0n], closings.at(-1)]);
        for (const [index, closing] of closings.entries()) {
          const { body } = await purser.owner.get(
            `${agent.path}/statement?from=${dayOf(index)}&to=${dayOf(index)}`,
          );
          expect([both(body, 'opening'), both(body, 'closing')]).toEqual([
            closings[index - 1] ?? [0n, 0n],
            closing,
          ]);
        }

        const intents = (await purser.owner.get(`${agent.path}/intents?limit=200`)).body.data;
        const lines = month.data.flatMap((asset) => asset.lines);
        const paid = intents.filter(
          ({ status, intent }) => status === 'confirmed' && intent.type === 'payment',
        );
        const listed = lines
          .filter(({ kind }) => kind === 'payment')
          .map(({ intentId, amount }) => `${intentId} ${amount}`);
        expect(listed.toSorted()).toEqual(paid.map(({ id, intent }) => `${id} -${intent.amount}`).toSorted());
        expect(new Set(lines.map(({ kind }) => kind))).toEqual(new Set(['deposit', 'payment', 'fee']));
        const charged = new Set(lines.filter(({ kind }) => kind === 'fee').map(({ intentId }) => intentId));
        expect(intents.some(({ id, status }) => status === 'failed' && charged.has(id))).toBe(true);
        expect(paid.some(({ id }) => !charged.has(id))).toBe(true);
      } finally {
        await purser.stop();
        clock.giveBack();
      }
    },
  );
});

describe('a statement', () => {
  const REFERENCE = '=1+1<b>';
  let purser, agent, other;
  beforeAll(async () => {
    purser = await startPurser();
    [agent, other] = [await purser.agent(), await purser.agent()];
    const waiting = (await agent.pay('60', { reference: REFERENCE })).body;
    await approve(await agent.approver('carol'), waiting);
    await agent.reaches(waiting.id, 'confirmed');
    await Promise.all([agent, other].map((each) => settledStatement(purser, each)));
  });
  afterAll(() => purser.stop());

  test('names each payment’s reference and approver, and says that today is not over', async () => {
    const { body } = await purser.owner.get(`${agent.path}/statement`);
    expect(body.warnings.map(({ code }) => code)).toEqual(['ends_early']);
    expect(body.data).toMatchObject([
      {
        asset: 'XLM',
        opening: '0.0000000',
        closing: '9939.9999900',
        totals: { in: '10000.0000000', out: '60.0000000', fees: '0.0000100' },
        lines: [
          { kind: 'deposit', amount: '10000.0000000' },
          { kind: 'fee', amount: '-0.0000100' },
          {
            kind: 'payment',
            payee: 'alice',
            counterparty: agent.payee,
            reference: REFERENCE,
            approvers: ['carol'],
          },
        ],
      },
    ]);
  });

  test('as CSV holds no formula, and is the same from the API, the command and the dashboard', async () => {
    const { text, headers } = await purser.owner.get('/v1/statement', { accept: 'text/csv' });
    expect(headers.get('content-type')).toContain('text/csv');
    expect(text).toContain(`"payment",,"60.0000000","9939.9999900","alice","${agent.payee}"`);
    expect(text).toContain(`"'${REFERENCE}","carol"`);
    const rows = (csv) =>
      csv
        .replace('\uFEFF', '')
        .split('\r\n')
        .filter((row) => !row.includes('"warning"'));
    expect(rows(text).filter((row) => row.includes('"closing"'))).toHaveLength(2);
    expect(rows((await commandsFor(purser.url)(purser.owner)('statement', '--csv')).stdout)).toEqual(
      rows(text),
    );
    expect(rows((await (await signedIn(purser, purser.owner.key)).get('/statement.csv')).text)).toEqual(
      rows(text),
    );
  });

  test('is shown by the command and the dashboard, as text', async () => {
    const { stdout } = await commandsFor(purser.url)(purser.owner)('statement', '--agent', agent.id);
    expect(stdout).toMatch(/Closing +9939\.9999900/);
    const { text } = await (await signedIn(purser, purser.owner.key)).get(`/statement?agent=${agent.id}`);
    expect(text).toContain('9,939.99999');
    expect(text).toContain('=1+1&lt;b&gt;');
  });

  test('Separate: holds nothing of another owner’s', async () => {
    expect((await purser.stranger.get('/v1/statement')).body).toEqual({ data: [], nextCursor: null });
    const stranger = await signedIn(purser, purser.stranger.key);
    for (const path of ['/statement', '/statement.csv'])
      expect((await stranger.get(`${path}?agent=${agent.id}`)).status).toBe(404);
  });

  test('of an account that is older than its agent says where its books begin', async () => {
    const wallet = purser.others.account(123_0000000n);
    const { body } = await purser.owner.post('/v1/agents', {
      name: 'old',
      signer: 'wallet',
      stellarAddress: wallet.publicKey(),
    });
    const old = { path: `/v1/agents/${body.id}` };
    await settledStatement(purser, old);
    await purser.others.run(agent.alice, deposit(wallet.publicKey(), '1'));
    const { warnings, data } = await settledStatement(purser, old);
    expect(warnings.map(({ code }) => code)).toEqual(['starts_late', 'ends_early']);
    expect(data).toMatchObject([{ opening: '123.0000000', closing: '124.0000000' }]);
    expect((await purser.owner.get(`${old.path}/statement?to=2020-01-31`)).body.data).toEqual([]);
  });

  test.each([
    'from=2026-02-30',
    'to=yesterday',
    'from=2026-03-02&to=2026-03-01',
    'from=0000-01-01',
    'format=xml',
  ])('refuses %s', async (query) => {
    expect((await purser.owner.get(`${agent.path}/statement?${query}`)).body).toMatchObject({
      status: 400,
      code: 'invalid_request',
    });
  });
});
