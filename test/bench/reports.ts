import { randomBytes } from 'node:crypto';
import { StrKey } from '@stellar/stellar-sdk/base';
import { caller } from '../support/http.ts';
import { query } from '../support/postgres.ts';
import { inTurns, times, whole } from './figures.ts';
import { withRig } from './rig.ts';

const TARGET_MS = 2000;
const MONTH = 'from=2026-03-01&to=2026-03-31';

export const newAddress = () => StrKey.encodeEd25519PublicKey(randomBytes(32));

/** A month of confirmed payments, with the rows that booking makes of them. A tenth have a tag of their own. */
export async function fill(databaseUrl, agents, payments, { first = '2026-03-01', days = 31 } = {}) {
  await query(
    databaseUrl,
    `with made as (
      insert into agents (id, owner_id, name, tags, address, capabilities, signer, funded, policy_version, policy_hash, created_at)
      select 'agt_' || md5(n::text), owner_id, 'agent ' || n, jsonb_build_object('team', 'team ' || n % 20), given,
        capabilities, signer, true, policy_version, policy_hash, created_at
      from agents, unnest($1::text[]) with ordinality as addresses (given, n) returning id),
    governed as (
      insert into policies (agent_id, version, policy, created_at) select id, version, policy, created_at from made, policies)
    insert into history_cursors (agent_id, checked, opened, read_through, visited_at_ledger)
    select id, '{"ledger": 1, "time": 1, "balances": {"XLM": "0"}}', true, 1, 0 from made`,
    [Array.from({ length: agents }, newAddress)],
  );
  await query(
    databaseUrl,
    `with paid as not materialized (
      select n, 'agt_' || md5((1 + n % ${agents})::text) as agent, 1 + n / ${agents} % 50 as payee,
        timestamptz '${first}Z' + n * interval '${days * 24} hours' / ${payments} as at,
        case when n % 10 = 3 then jsonb_build_object('run', 'run ' || n / 100) end as tags
      from generate_series(0, ${payments - 1}) as n),
    asked as (
      insert into intents (id, agent_id, intent, intent_hash, status, decision, submitted_by, created_at, updated_at)
      select 'int_' || lpad(n::text, 24, '0'), agent,
        jsonb_strip_nulls(jsonb_build_object('type', 'payment', 'destination', ($1::text[])[payee], 'asset', $2::text, 'amount', '1.0000000', 'tags', tags)),
        '', 'confirmed', '{"result": "allow", "rule": null, "policyVersion": 1}', 'bench', at, at from paid)
    insert into spending (closed_at, ledger, place, line, owner_id, agent_id, account, asset, amount, payee, recipient, tags)
    select at, n, 0, 0, 'bench', agent, 'own', $2, 10000000, 'payee ' || payee, ($1::text[])[payee], tags from paid`,
    [Array.from({ length: 50 }, newAddress), `USDC:${newAddress()}`],
  );
  await query(databaseUrl, 'analyze');
}

export function benchReports({ tiny }) {
  const [agents, payments] = tiny ? [20, 2000] : [1000, 1_000_000];
  return withRig(
    { closeMs: 1000, settings: { SWEEP_SECONDS: '3600' } },
    async ({ dev, ownerKey, databaseUrl }) => {
      await fill(databaseUrl, agents, payments);
      const timed = (work) => async () => {
        const started = performance.now();
        await work();
        return performance.now() - started;
      };
      const get = (path, isRight = (rows) => rows.length > 0) =>
        timed(async () => {
          const { body, text } = await caller(dev.url, ownerKey).get(path);
          if (!body.data || !isRight(body.data)) throw new Error(`${path} is wrong: ${text.slice(0, 300)}`);
        });
      const spend = (by) =>
        get(
          `/v1/spend?${MONTH}&by=${by}`,
          (rows) => rows.reduce((sum, { amount }) => sum + Number(amount), 0) === payments,
        );
      const { bare, ...measured } = await inTurns(3, {
        bare: timed(() => query(databaseUrl, 'select asset, sum(amount) from spending group by asset')),
        [`Spend by team and payee, ${whole(payments)} payments`]: spend('tag:team,payee'),
        'The same, by team and day': spend('tag:team,day'),
        'The same, by agent': spend('agent'),
        [`A page of the intents of ${whole(agents)} agents`]: get('/v1/intents'),
        'The same, by an intent’s tag': get('/v1/intents?tag=run:run 7'),
        [`A page of the balances of ${whole(agents)} agents`]: get('/v1/balances?limit=200'),
      });
      return Object.entries(measured).map(([measure, ms]) => ({
        measure,
        result: `${whole(ms)} ms`,
        baseline: `${times(ms / bare)} a bare sum`,
        target: `< ${TARGET_MS / 1000} s`,
        met: ms < TARGET_MS,
      }));
    },
  );
}
