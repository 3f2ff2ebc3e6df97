import { caller } from '../support/http.ts';
import { inTurns, times, whole } from './figures.ts';
import { submitPayments } from './load.ts';
import { withRig } from './rig.ts';

const SCOPED_TARGET = 0.5;
/** The same, within a run's noise. */
const CROWD_TARGET = 0.9;
const CONNECTIONS = 10;
const FEW = 10;

const limits = {
  XLM: { hourlySpendingLimit: '1000', dailySpendingLimit: '1000', monthlySpendingLimit: '1000' },
};

export function benchBudgets({ tiny, quick, profile }) {
  const { many, crowd, rounds, seconds } = tiny
    ? { many: 3, crowd: 12, rounds: 1, seconds: 0.3 }
    : { many: 100, crowd: 1000, rounds: quick ? 11 : 27, seconds: 0.5 };
  return withRig(
    { closeMs: 200, agents: crowd + FEW },
    async ({ dev, agents, ownerKey, start, databaseUrl }) => {
      await dev.stop();
      const api = await start('api', databaseUrl, profile);
      async function ask(method, path, body) {
        const reply = await caller(api.url, ownerKey).send(method, path, body);
        if (reply.status >= 300) throw new Error(reply.text);
        return reply.body;
      }
      const policy = await ask('GET', `/v1/agents/${agents[0].id}/policy`);
      async function join(members, name, changes) {
        for (const { id } of members)
          await ask('PUT', `/v1/agents/${id}/policy`, { ...policy, budgets: [name], ...changes });
      }
      async function compare(groups) {
        // A caller's first payment takes the long way.
        for (const who of Object.values(groups))
          await submitPayments(api.url, who, { connections: CONNECTIONS, count: who.length });
        const rateOf = (who) => async () => {
          const { sent, perSecond } = await submitPayments(api.url, who, {
            connections: CONNECTIONS,
            seconds,
          });
          // The next round goes on from where this one stopped, so that all of them pay.
          who.push(...who.splice(0, sent % who.length));
          return perSecond;
        };
        return inTurns(rounds, { ours: rateOf(groups.ours), baseline: rateOf(groups.baseline) });
      }
      const row = (measure, baseline, target, rate) => ({
        measure,
        result: `${whole(rate.ours)} (${times(rate.ours / rate.baseline)})`,
        baseline: `${baseline}: ${whole(rate.baseline)}`,
        target: `≥ ${target}×`,
        met: rate.ours >= target * rate.baseline,
      });

      for (const [name, parent] of [['company'], ['team', 'company'], ['few'], ['crowd']])
        await ask('PUT', `/v1/budgets/${name}`, { limits, parent });
      // Scoped: under a task, a payee's limit and two nested budgets.
      const [plain, scoped] = [agents.slice(0, many), agents.slice(many, 2 * many)];
      await join(scoped, 'team', { allowedDestinations: [{ ...policy.allowedDestinations[0], limits }] });
      const tasks = [];
      for (const { id } of scoped) {
        const { apiKey } = await ask('POST', `/v1/agents/${id}/tasks`, {
          name: 'bench',
          limits,
          expiresInSeconds: 3600,
        });
        tasks.push({ id, apiKey });
      }
      const rows = [];
      for (const count of [1, many]) {
        const rate = await compare({ ours: tasks.slice(0, count), baseline: plain.slice(0, count) });
        const measure = `Scoped admissions a second, ${count === 1 ? '1 agent' : `${count} agents`}`;
        rows.push(row(measure, 'plain', SCOPED_TARGET, rate));
      }

      const [ours, baseline] = [agents.slice(FEW), agents.slice(0, FEW)];
      await join(ours, 'crowd');
      await join(baseline, 'few');
      const measure = `Admissions a second, ${whole(crowd)} in one budget`;
      return [...rows, row(measure, `${FEW} in one`, CROWD_TARGET, await compare({ ours, baseline }))];
    },
  );
}
