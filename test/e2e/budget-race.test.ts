import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { followClock, takeClock } from '../support/clock.ts';
import { caller, eventually, newKey } from '../support/http.ts';
import { missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { spawnServer } from '../support/process.ts';
import { WAIT } from '../support/purser.ts';
import { sized } from '../support/soak.ts';
import { outsiders } from '../support/stellar.ts';
import { xlm } from '../support/tasks.ts';

const AGENTS = sized(8, 40);
const TEAMS = 4;
/** By the day, but for a task's. One team is short, and the company is shorter than the others together. */
const LIMITS = { company: 8 * AGENTS, short: AGENTS, team: 8 * AGENTS, payee: 2, task: 4 };
const DAY = 86_400_000;
const MIDNIGHT = (Math.floor(Date.now() / DAY) + 2) * DAY;
const dayOf = (time) => (time < MIDNIGHT ? 1 : 2);

/** Has a server's `Date.now` run as far ahead as a file says, whenever it is signalled. */
const FOLLOW_CLOCK = `
  const real = Date.now;
  let ahead = 0;
  Date.now = () => real() + ahead;
  process.on('SIGUSR2', () => (ahead = Number(require('node:fs').readFileSync(__dirname + '/ahead'))));`;

async function startThree() {
  const undo = [];
  onTestFinished(async () => {
    for (const step of undo.toReversed()) await step();
  });
  const clock = takeClock();
  const [postgres, ledger] = [await startPostgres(), await serveSandbox({ closeMs: 250 })];
  const folder = await mkdtemp(join(tmpdir(), 'purser-test-'));
  undo.push(
    clock.giveBack,
    () => postgres.stop(),
    ledger.stop,
    () => rm(folder, { recursive: true }),
  );
  await writeFile(join(folder, 'clock.cjs'), FOLLOW_CLOCK);
  const ownerKey = newKey();
  const env = {
    NODE_OPTIONS: `--require ${join(folder, 'clock.cjs')}`,
    DATABASE_URL: postgres.url,
    PURSER_DATA_DIR: join(folder, 'data'),
    API_KEYS: `${ownerKey}:acme`,
    HORIZON_URL: ledger.url,
    FRIENDBOT_URL: `${ledger.url}/friendbot`,
    LEDGER_POLL_MS: '100',
    SWEEP_SECONDS: '2',
    RATE_LIMIT_PER_MINUTE: '0',
  };
  const servers = await Promise.all([1, 2, 3].map(() => spawnServer(env)));
  undo.push(() => Promise.all(servers.map((server) => server.kill())), followClock(postgres.url));

  let ahead = 0;
  async function skipTo(time) {
    const by = Math.max(0, time - Date.now());
    await writeFile(join(folder, 'ahead'), String((ahead += by)));
    for (const { child } of servers) child.kill('SIGUSR2');
    clock.skip(by);
  }
  return { servers, postgres, ledger, skipTo, owner: caller(servers[0].url, ownerKey) };
}

/** Each is in a team, and half of them in the next one too, so that the order of their budgets differs. */
async function hire({ owner }, payees) {
  const teamOf = (index) => `team-${index % TEAMS}`;
  const daily = (limit) => xlm({ daily: String(limit) });
  const limits = new Map([['company', LIMITS.company]]);
  for (let index = 0; index < TEAMS; index++)
    limits.set(teamOf(index), index === 0 ? LIMITS.short : LIMITS.team);
  for (const [name, limit] of limits)
    await owner.put(`/v1/budgets/${name}`, {
      limits: daily(limit),
      parent: name === 'company' ? null : 'company',
    });

  async function hireOne(_, index) {
    const budgets = index < AGENTS / 2 ? [teamOf(index)] : [teamOf(index + 1), teamOf(index)];
    const policy = {
      limits: { XLM: { maxTxAmount: '500', approvalThreshold: '500' } },
      allowedDestinations: [
        { name: 'capped', address: payees.capped, limits: daily(LIMITS.payee) },
        { name: 'free', address: payees.free },
      ],
      budgets,
    };
    const { id, apiKey } = (await owner.post('/v1/agents', { name: `racer-${index}`, policy })).body;
    const path = `/v1/agents/${id}`;
    await eventually(async () => (await owner.get(path)).body.status === 'active', 'the agent to be active');
    const asked = { name: 'job', limits: xlm({ total: String(LIMITS.task) }), expiresInSeconds: 7 * 86_400 };
    const task = (await owner.post(`${path}/tasks`, asked)).body;
    limits.set(task.id, LIMITS.task).set(`${id} capped`, LIMITS.payee);
    const scopes = ['company', ...budgets];
    return [
      { id, path, apiKey, scopes },
      { id, path, apiKey: task.apiKey, scopes: [...scopes, task.id], taskId: task.id },
    ];
  }
  return { limits, payers: (await Promise.all(Array.from({ length: AGENTS }, hireOne))).flat() };
}

/** By transaction: the amount, and the day on which its ledger closed. */
async function readLedger(url, payees) {
  const found = new Map();
  for (const payee of Object.values(payees)) {
    for (let cursor = '0'; cursor;) {
      const { body } = await caller(url).get(
        `/accounts/${String(payee)}/payments?limit=200&cursor=${cursor}`,
      );
      const { records } = body._embedded;
      for (const { type, transaction_hash: hash, amount, created_at: at } of records)
        if (type === 'payment') found.set(hash, { amount: Number(amount), day: dayOf(Date.parse(at)) });
      cursor = records.at(-1)?.paging_token;
    }
  }
  return found;
}

const sum = (payments) => payments.reduce((total, { amount }) => total + amount, 0);

test.skipIf(missingPostgres())(
  `Bounded: ${AGENTS} agents on three processes race through a midnight, pass no limit and waste no room`,
  { timeout: 400_000 },
  async () => {
    const world = await startThree();
    const { servers, postgres, ledger, skipTo } = world;
    const others = outsiders(ledger);
    const payees = { capped: others.account().publicKey(), free: others.account().publicKey() };
    const { limits, payers } = await hire(world, payees);
    const [paid, denied] = [[], []];

    let turn = 0;
    async function pay(payer, destination, amount) {
      const api = caller(servers[turn++ % 3].url, payer.apiKey);
      const scopes = [...payer.scopes, `${payer.id} ${destination}`];
      const sentAt = performance.now();
      const intent = { type: 'payment', destination, asset: 'XLM', amount: String(amount) };
      let { status, body, text } = await api.post(`${payer.path}/intents`, intent);
      if (status === 403) {
        const scope = { budget: body.scopeName, task: payer.taskId, payee: scopes.at(-1) }[body.scope];
        const day = body.retryAt && dayOf(Date.parse(body.retryAt) - 1);
        denied.push({ type: body.scope, scope, day, amount, sentAt, answeredAt: performance.now() });
        return denied.at(-1);
      }
      expect(status, text).toBe(202);
      while (['queued', 'signing', 'submitted'].includes(body.status))
        ({ body } = await api.get(`/v1/intents/${body.id}`, WAIT));
      expect(body).toMatchObject({ status: 'confirmed' });
      paid.push({ hash: body.txHash, scopes, sentAt, answeredAt: performance.now() });
      return null;
    }

    await skipTo(MIDNIGHT - 90_000);
    // Midnight comes as soon as the company's day is used up, while the last of it is still in flight.
    let midnight;
    await Promise.all(
      payers.map(async (payer, index) => {
        for (let round = index, refusals = 0; refusals < 3; round++) {
          const denial = await pay(payer, round % 3 === 0 ? 'capped' : 'free', 1 + (round % 2));
          if (denial?.scope === 'company') midnight ??= skipTo(MIDNIGHT - 200);
          refusals = denial && Date.now() >= MIDNIGHT ? refusals + 1 : 0;
          if (denial) await sleep(300);
        }
      }),
    );

    // At rest, the second day has exactly the room that the ledger says.
    const roomy = payers.find(({ scopes }) => !scopes.includes('team-0'));
    const landed = [...(await readLedger(ledger.url, payees)).values()];
    const left = LIMITS.company - sum(landed.filter(({ day }) => day === 2));
    if (left > 0) expect(await pay(roomy, 'free', left)).toBeNull();
    expect(await pay(roomy, 'free', '0.0000001')).toMatchObject({ scope: 'company' });

    const onLedger = await readLedger(ledger.url, payees);
    expect([...onLedger.keys()].toSorted()).toEqual(paid.map(({ hash }) => hash).toSorted());
    const payments = paid.map((payment) => ({ ...payment, ...onLedger.get(payment.hash) }));
    const within = (scope) => payments.filter(({ scopes }) => scopes.includes(scope));
    for (const [scope, limit] of limits) {
      const windows = scope.startsWith('tsk_') ? [[1, 2]] : [[1], [2]];
      for (const days of windows)
        expect(sum(within(scope).filter(({ day }) => days.includes(day))), scope).toBeLessThanOrEqual(limit);
    }
    for (const denial of denied) {
      // All that can have counted: sent by then, and either paid in that window or not yet known to be paid.
      const counted = within(denial.scope).filter(
        ({ sentAt, answeredAt, day }) =>
          sentAt < denial.answeredAt && (!denial.day || day >= denial.day || answeredAt > denial.sentAt),
      );
      expect(sum(counted) + Number(denial.amount), JSON.stringify(denial)).toBeGreaterThan(
        limits.get(denial.scope),
      );
    }
    expect(new Set(denied.map(({ type }) => type))).toEqual(new Set(['budget', 'payee', 'task']));
    expect(new Set(payments.map(({ day }) => day))).toEqual(new Set([1, 2]));

    const unequal = `select id from budget_accounts where reserved <> 0
      or posted_total <> (select coalesce(sum(spent), 0) from reservations where account_id = id)`;
    expect(await query(postgres.url, unequal)).toEqual([]);
    expect(servers.map(({ output }) => output.stdout + output.stderr).join()).not.toMatch(/deadlock|40P01/);
    const deadlocks = 'select deadlocks from pg_stat_database where datname = current_database()';
    expect(await query(postgres.url, deadlocks)).toEqual([{ deadlocks: '0' }]);
  },
);
