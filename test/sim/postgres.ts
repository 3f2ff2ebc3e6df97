import { PGlite } from '@electric-sql/pglite';
import { preloadPipeline } from '../../lib/pipeline/pipeline.ts';
import { openPglite } from '../../lib/db/pglite.ts';
import { withPreparedStatements } from './statements.ts';

// The witness notes every change of status with what was in force at that moment. It commits or rolls
// back with the change, and owes nothing to the records that the pipeline writes about itself.
const INSTRUMENTS = `
  create or replace function database_now() returns timestamptz language sql stable
    return timestamptz 'epoch' + current_setting('sim.now')::bigint * interval '1 millisecond';

  create or replace function database_clock() returns timestamptz language sql volatile return database_now();

  create table witnessed (
    serial integer generated always as identity, turn integer, "intentId" text, status text,
    "txHash" text, "formerTxHash" text, stopped boolean, "policyVersion" integer, votes jsonb);

  create function witness() returns trigger language plpgsql as $$
  begin
    if old.status is distinct from new.status or old.tx_hash is distinct from new.tx_hash then
      insert into witnessed (turn, "intentId", status, "txHash", "formerTxHash", stopped, "policyVersion", votes)
      select nullif(current_setting('sim.turn', true), '')::integer, new.id, new.status, new.tx_hash,
        case when old.status in ('signing', 'submitted') then old.tx_hash end,
        kill_switch or standing <> 'active', policy_version,
        coalesce((select votes from approvals where id = new.approval_id), '[]')
      from agents, deployment where agents.id = new.agent_id;
    end if;
    return null;
  end $$;

  create trigger witness after insert or update of status, tx_hash on intents
    for each row execute function witness();`;

/** One migrated database for every seed, since starting one costs as much as twenty runs. */
export async function startPostgres() {
  // Loading a module takes real time, which the scheduler cannot see.
  await preloadPipeline();
  const client = await PGlite.create();
  const db = await openPglite(client);
  await client.exec(INSTRUMENTS);
  // Otherwise a statement's plan, and so the order of its rows, would depend on earlier seeds.
  await client.exec('set plan_cache_mode = force_generic_plan');
  const { rows } = await client.query<{ name: string }>(
    `select quote_ident(tablename) as name from pg_tables where schemaname = 'public'`,
  );
  // As a replica it fires no triggers, so the append-only tables can be emptied too.
  const empty = `
    set session_replication_role = replica;
    truncate ${rows.map(({ name }) => name).join(', ')} restart identity;
    reset session_replication_role;
    insert into deployment default values;`;
  return {
    query: withPreparedStatements(client),
    sql: db.sql,
    reset: () => client.exec(empty),
    close: () => db.close(),
  };
}

export type Postgres = Awaited<ReturnType<typeof startPostgres>>;
