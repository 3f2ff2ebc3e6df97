import { signedIn, textOf } from '../web/world.ts';
import { caller } from '../support/http.ts';
import { query } from '../support/postgres.ts';
import { inTurns, times, whole } from './figures.ts';
import { fill, newAddress } from './reports.ts';
import { withRig } from './rig.ts';

const TARGET_MS = 1000;
const TEAMS = 20;

/** Each team has a budget, each agent has spent today, and one in fifty is paused. */
export async function fillFleet({ dev, ownerKey, databaseUrl }, agents, payments) {
  const first = new Date(Date.now() - 29 * 86_400_000).toISOString().slice(0, 10);
  await fill(databaseUrl, agents, payments, { first, days: 29 });
  for (let team = 0; team < TEAMS; team++)
    await caller(dev.url, ownerKey).put(`/v1/budgets/team-${team}`, {
      limits: { XLM: { monthlySpendingLimit: '50000' } },
    });
  await query(
    databaseUrl,
    `insert into policies (agent_id, version, policy, created_at)
    select id, policies.version + 1, policy || jsonb_build_object('budgets', array[replace(tags ->> 'team', ' ', '-')]), now()
    from agents join policies on id = agent_id where tags ? 'team';
    update agents set policy_version = policy_version + 1, policy_hash = tags ->> 'team' where tags ? 'team';
    update agents set standing = 'paused' where serial % 50 = 0;
    insert into budget_accounts (id, scope, period, posted, posted_month, reserved)
    select id || '/XLM', id, current_date, serial % 900 * 10000000, serial * 20000000000, serial % 7 * 10000000
    from (select id, serial from agents union all select id, serial from shared_budgets) as scopes on conflict do nothing;
    analyze`,
  );
}

/** To as many strangers, so that every row has a warning. */
async function askForBatch({ dev, ownerKey, agents: [{ id }] }, rows) {
  const owner = caller(dev.url, ownerKey);
  await owner.put(`/v1/agents/${id}/policy`, { unknownDestination: 'requires_approval' });
  const payments = Array.from({ length: rows }, (_, index) => ({
    destination: newAddress(),
    asset: 'XLM',
    amount: '0.001',
    reference: `INV-${index}`,
  }));
  return `/approvals/${(await owner.post(`/v1/agents/${id}/batches`, { payments })).body.approvalId}`;
}

export function benchDashboard({ tiny }) {
  const [agents, payments, rows] = tiny ? [20, 2000, 20] : [1000, 100_000, 5000];
  return withRig({ closeMs: 1000, settings: { SWEEP_SECONDS: '3600' } }, async (rig) => {
    await fillFleet(rig, agents, payments);
    const owner = await signedIn(rig.dev, rig.ownerKey);
    const timed = (work) => async () => {
      const started = performance.now();
      await work();
      return performance.now() - started;
    };
    const open = (path, expected) =>
      timed(async () => {
        const { text } = await owner.get(path);
        if (!textOf(text).includes(expected)) throw new Error(`${path} does not say "${expected}".`);
      });
    const overview = open('/', `Spent in 30 days ${whole(payments)}.00`);
    // Later ones reuse its sums.
    const first = await overview();
    const approval = await askForBatch(rig, rows);
    const checked = await open(approval, `in ${whole(rows)} payments`)();
    const { bare, ...later } = await inTurns(5, {
      bare: timed(() => query(rig.databaseUrl, 'select asset, sum(amount) from spending group by asset')),
      'The same, again': overview,
      'A budget’s page': open('/budgets/team-1', `${agents / TEAMS} agent`),
      'A search of the agents': open('/agents?search=team:team+7', 'agent'),
      'A search of a batch that waits': open(`${approval}?search=INV-19`, 'Row 20'),
    });
    const measured = {
      [`The overview, ${whole(agents)} agents and ${whole(payments)} payments`]: first,
      ...later,
      [`Its first opening, which checks ${whole(rows)} rows on the ledger`]: checked,
    };
    return Object.entries(measured).map(([measure, ms]) => ({
      measure,
      result: `${whole(ms)} ms`,
      baseline: `${times(ms / bare)} a bare sum`,
      target: `< ${TARGET_MS / 1000} s`,
      met: ms < TARGET_MS,
    }));
  });
}
