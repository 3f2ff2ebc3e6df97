// What the simulation adds to Purser's database. It is kept in a schema of its own, which a restore leaves alone.

// A sequence, because a statement that has waited for a lock must see the time that another connection set.
const CLOCK = `
  create sequence sim.clock;

  create or replace function database_now() returns timestamptz language sql stable
    return timestamptz 'epoch' + current_setting('sim.now')::bigint * interval '1 millisecond';

  create or replace function database_clock() returns timestamptz language sql volatile
    return timestamptz 'epoch' + pg_sequence_last_value('sim.clock') * interval '1 millisecond';`;

const INCARNATION = `
  create sequence sim.incarnation;

  create or replace function database_incarnation() returns text language sql stable
    return pg_sequence_last_value('sim.incarnation')::text;`;

export const SET_CLOCK = `select set_config('sim.now', setval('sim.clock', $1)::text, true), set_config('sim.turn', $2, true)`;

// Every change of status, with what was in force at that moment. It commits or rolls back with the change, and
// owes nothing to the records that the pipeline writes about itself.
const CHANGES = `
  create table sim.changes (
    serial integer generated always as identity, turn integer, "intentId" text, "intentHash" text,
    reason text, status text, "txHash" text, "formerTxHash" text, killed boolean, paused boolean, held boolean,
    reconciled boolean, policy jsonb, votes jsonb);

  create function sim.note_change() returns trigger language plpgsql as $$
  begin
    if old.status is distinct from new.status or old.tx_hash is distinct from new.tx_hash then
      insert into sim.changes overriding user value
      select 0, current_setting('sim.turn')::integer, new.id,
        coalesce((select hash from batches where id = new.batch_id), new.intent_hash), new.intent ->> 'reason',
        new.status, new.tx_hash, case when old.status in ('signing', 'submitted') then old.tx_hash end,
        kill_switch, standing <> 'active', held_since is not null or unreconciled_since is not null, restore is not null,
        (select policy from policies where new.status = 'signing' and agent_id = agents.id and version = policy_version),
        coalesce((select votes from approvals where id = new.approval_id), '[]')
      from agents, deployment where agents.id = new.agent_id;
    end if;
    return null;
  end $$;

  create trigger note_change after insert or update of status, tx_hash on intents
    for each row execute function sim.note_change();`;

// Written out table by table, so that each statement is planned once. A replica fires no triggers, so the
// append-only tables can be emptied too.
const COPIES = `
  create table sim.copies (name text primary key, tables text[], serials bigint[]);

  do $make$
  declare
    tables text[] := array(select quote_ident(tablename) from pg_tables where schemaname = 'public' order by 1);
    sequences text[] := array(select quote_ident(sequencename) from pg_sequences where schemaname = 'public' order by 1);
    saving text := ''; loading text := ''; each text; columns text;
  begin
    foreach each in array tables loop
      select string_agg(quote_ident(attname), ', ') into columns from pg_attribute
      where attrelid = each::regclass and attnum > 0 and not attisdropped and attgenerated = '';
      execute format('create table sim.%s as select null::text as copy, %s from %1$s limit 0', each, columns);
      execute format('create index on sim.%s (copy)', each);
      saving := saving || format($$
        if %1$L = any(had) then delete from sim.%1$s where copy = $1; end if;
        if exists (select from public.%1$s) then
          insert into sim.%1$s select $1, %2$s from public.%1$s; has := has || %1$L::text;
        end if;$$, each, columns);
      loading := loading || format($$
        if pg_relation_size(%3$s) > 0 then delete from public.%1$s; end if;
        if %1$L = any(has) then
          insert into public.%1$s (%2$s) overriding system value select %2$s from sim.%1$s where copy = $1;
        end if;$$, each, columns, each::regclass::oid);
    end loop;
    execute format($f$create function sim.save(text) returns void language plpgsql as $$
      declare had text[]; has text[] := '{}';
      begin
        delete from sim.copies where name = $1 returning tables into had; %s
        insert into sim.copies values ($1, has, array(select coalesce(pg_sequence_last_value(s::regclass), 0) from unnest(%L::text[]) s));
      end $$$f$, saving, sequences);
    execute format($f$create function sim.load(text) returns void language plpgsql set session_replication_role = replica as $$
      declare has text[]; taken bigint[];
      begin
        select tables, serials into strict has, taken from sim.copies where name = $1; %s
        perform setval(s, n + 1, false) from unnest(%L::regclass[], taken) as given (s, n);
      end $$$f$, loading, sequences);
    execute format($f$create function sim.truncate() returns void language sql set session_replication_role = replica
      as $$ truncate sim.changes, %s $$$f$, array_to_string(tables, ', '));
  end $make$;

  select sim.save('empty');`;

export const INSTRUMENTS = `create schema sim; ${CLOCK} ${INCARNATION} ${CHANGES} ${COPIES}`;
