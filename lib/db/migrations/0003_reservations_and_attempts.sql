-- These renames, and the trigger among them, make a process of 0.1.0 that still runs fail rather than misread.
ALTER FUNCTION purser_now RENAME TO database_now;
--> statement-breakpoint
ALTER FUNCTION purser_clock RENAME TO database_clock;
--> statement-breakpoint
CREATE OR REPLACE FUNCTION deployment_state(sending boolean, OUT now timestamptz, OUT kill_switch boolean, OUT held boolean)
LANGUAGE plpgsql VOLATILE AS $$
BEGIN
  IF sending THEN PERFORM pg_advisory_xact_lock_shared(7002); END IF;
  SELECT database_clock(), d.kill_switch, d.held_since IS NOT NULL INTO now, kill_switch, held FROM deployment d;
END $$;
--> statement-breakpoint
ALTER TABLE deployment RENAME COLUMN network TO network_passphrase;
--> statement-breakpoint
ALTER TABLE trails RENAME TO history_cursors;
--> statement-breakpoint
ALTER TABLE history_cursors RENAME CONSTRAINT trails_agent_id_account_pk TO history_cursors_agent_id_account_pk;
--> statement-breakpoint
ALTER TABLE history_cursors RENAME CONSTRAINT trails_agent_id_agents_id_fk TO history_cursors_agent_id_agents_id_fk;
--> statement-breakpoint
CREATE TRIGGER webhooks_removed_first BEFORE DELETE ON webhooks
  FOR EACH ROW WHEN (OLD.removed_at IS NULL) EXECUTE FUNCTION refuse_change('a webhook is marked removed first');
--> statement-breakpoint
ALTER TABLE agents ADD COLUMN version integer DEFAULT 0 NOT NULL;
--> statement-breakpoint
ALTER TABLE intents RENAME COLUMN attempts TO tries;
--> statement-breakpoint
ALTER TABLE intents ADD COLUMN attempt_id text;
--> statement-breakpoint
ALTER TABLE api_keys ADD COLUMN rotated_at timestamp with time zone;
--> statement-breakpoint
ALTER TABLE replaced_keys ADD COLUMN rotated_at timestamp with time zone;
--> statement-breakpoint
-- Nothing may be stored in the old tables between their copy and their end.
LOCK TABLE envelopes, authorisations, budgets;
--> statement-breakpoint
CREATE TABLE "budget_accounts" (
	"id" text PRIMARY KEY NOT NULL,
	"scope" text NOT NULL,
	"period" date NOT NULL,
	"posted" numeric(30, 0) NOT NULL,
	"reserved" numeric(30, 0) NOT NULL,
	CONSTRAINT "budget_accounts_reserved" CHECK ("budget_accounts"."reserved" >= 0)
);
--> statement-breakpoint
CREATE TABLE "reservations" (
	"holder" text NOT NULL,
	"account_id" text NOT NULL,
	"amount" numeric(30, 0) NOT NULL,
	"status" text NOT NULL,
	"spent" numeric(30, 0),
	"period" date,
	CONSTRAINT "reservations_holder_account_id_pk" PRIMARY KEY("holder","account_id")
);
--> statement-breakpoint
CREATE TABLE "attempts" (
	"id" text PRIMARY KEY NOT NULL,
	"type" text NOT NULL,
	"agent_id" text NOT NULL,
	"intent_ids" text[] NOT NULL,
	"source" text NOT NULL,
	"source_unproved" boolean DEFAULT false NOT NULL,
	"nonce" bigint NOT NULL,
	"debits" jsonb NOT NULL,
	"bid" numeric(30, 0) NOT NULL,
	"built_at_ledger" integer NOT NULL,
	"max_time" bigint,
	"expires_at_ledger" integer,
	"xdr" text,
	"wallet_signature" text,
	"signed_xdr" text,
	"refusal" jsonb,
	"look_at" timestamp with time zone,
	"outcome" text,
	"ledger" integer,
	"closed_at" timestamp with time zone,
	"fee_charged" numeric(30, 0),
	"result_xdr" text,
	"created_at" timestamp with time zone NOT NULL,
	CONSTRAINT "attempts_expire" CHECK (case type when 'envelope' then max_time is not null and xdr is not null else expires_at_ledger is not null end)
);
--> statement-breakpoint
CREATE TABLE "follower_lease" (
	"single" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"holder" text NOT NULL,
	"until" timestamp with time zone NOT NULL,
	CONSTRAINT "follower_lease_single_row" CHECK ("follower_lease"."single")
);
--> statement-breakpoint
CREATE INDEX "budget_accounts_scope_index" ON "budget_accounts" USING btree ("scope");
--> statement-breakpoint
CREATE INDEX "attempts_live" ON "attempts" USING btree ("agent_id") WHERE outcome is null;
--> statement-breakpoint
CREATE UNIQUE INDEX "attempts_one_live_per_lane" ON "attempts" USING btree ("source") WHERE outcome is null and type = 'envelope' and not source_unproved;
--> statement-breakpoint
CREATE UNIQUE INDEX "attempts_one_live_per_claim" ON "attempts" USING btree ("agent_id") WHERE outcome is null and source_unproved;
--> statement-breakpoint
CREATE INDEX "attempts_agent_id_ledger_index" ON "attempts" USING btree ("agent_id","ledger");
--> statement-breakpoint
CREATE TRIGGER reservations_end_once BEFORE UPDATE OR DELETE ON reservations
  FOR EACH ROW WHEN (OLD.status <> 'pending') EXECUTE FUNCTION refuse_change('a reservation ends once');
--> statement-breakpoint
INSERT INTO attempts (id, type, agent_id, intent_ids, source, source_unproved, nonce, debits, bid, built_at_ledger, max_time,
  xdr, wallet_signature, signed_xdr, refusal, outcome, ledger, closed_at, fee_charged, result_xdr, created_at)
SELECT hash, 'envelope', agent_id, ARRAY[intent_id], source, source_unproved, sequence, debits, bid, built_at_ledger, max_time,
  xdr, wallet_signature, signed_xdr, refusal, outcome, ledger, closed_at, fee_charged, result_xdr, created_at
FROM envelopes;
--> statement-breakpoint
INSERT INTO attempts (id, type, agent_id, intent_ids, source, nonce, debits, bid, built_at_ledger, expires_at_ledger, refusal,
  outcome, ledger, fee_charged, created_at)
SELECT intent_hash, 'entry', entry.agent_id, ARRAY[intent_id], payer, nonce, debits, 0, built_at_ledger, expires_at_ledger, refusal,
  replace(outcome, 'used', 'succeeded'), entry.ledger, CASE outcome WHEN 'used' THEN 0 END, entry.created_at
FROM authorisations AS entry JOIN intents ON intents.id = intent_id;
--> statement-breakpoint
UPDATE intents SET attempt_id = latest.id
FROM (
  SELECT DISTINCT ON (intent_ids[1]) intent_ids[1] AS intent_id, id FROM attempts
  ORDER BY intent_ids[1], outcome IS NULL DESC, ledger IS NOT NULL DESC, created_at DESC) AS latest
WHERE intents.id = latest.intent_id;
--> statement-breakpoint
-- What was held becomes a reservation of its unfinished intent, or of its live envelope.
WITH unfinished AS (
  SELECT id, agent_id, intent FROM intents
  WHERE status IN ('queued', 'awaiting_approval', 'awaiting_signature', 'signing', 'submitted', 'dead_letter')
), legs AS (
  SELECT id, agent_id, intent AS leg FROM unfinished WHERE intent ->> 'type' IN ('payment', 'x402')
  UNION ALL
  SELECT id, agent_id, call -> 'moves' FROM unfinished, jsonb_path_query(intent, 'strict $.authorises.** ? (exists (@.moves))') AS call
  WHERE intent ->> 'type' = 'contract_call'
), held AS (
  SELECT id, agent_id, leg ->> 'asset' AS asset, sum(replace(leg ->> 'amount', '.', '')::numeric) AS amount FROM legs GROUP BY 1, 2, 3
  UNION ALL
  SELECT hash, envelopes.agent_id,
    CASE WHEN intent ->> 'type' IN ('withdrawal', 'close') OR intent -> 'entry' ->> 'action' = 'deactivate' OR intent ? 'replaces'
      THEN 'winding down fees' ELSE 'fees' END, bid
  FROM envelopes JOIN intents ON intents.id = intent_id WHERE outcome IS NULL
)
INSERT INTO reservations (holder, account_id, amount, status)
SELECT id, concat_ws('/', agent_id, asset, span), amount, 'pending' FROM held, unnest(ARRAY['day', 'month']) AS span;
--> statement-breakpoint
INSERT INTO budget_accounts (id, scope, period, posted, reserved)
SELECT account.id, agent_id, account.period, account.posted, coalesce(pending.amount, 0)
FROM budgets, LATERAL (VALUES
  (concat_ws('/', agent_id, asset, 'day'), day, spent_today),
  (concat_ws('/', agent_id, asset, 'month'), date_trunc('month', day::timestamp)::date, spent_this_month)) AS account (id, period, posted)
LEFT JOIN (SELECT account_id, sum(amount) AS amount FROM reservations GROUP BY 1) AS pending ON pending.account_id = account.id;
--> statement-breakpoint
-- What was spent becomes one posted row, so that each account's totals equal its rows.
INSERT INTO reservations (holder, account_id, amount, status, spent, period)
SELECT 'opening', id, 0, 'posted', posted, period FROM budget_accounts WHERE posted <> 0;
--> statement-breakpoint
DROP TABLE envelopes, authorisations, budgets;
