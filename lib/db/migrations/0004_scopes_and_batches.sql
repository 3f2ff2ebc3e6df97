CREATE TABLE "top_ups" (
	"agent_id" text PRIMARY KEY NOT NULL,
	"version" integer DEFAULT 0 NOT NULL,
	"rule" jsonb,
	"set_by" jsonb NOT NULL,
	"key_id" text,
	"last_payer" text,
	"last_key" text,
	"balance" numeric(30, 0),
	"ledger" integer DEFAULT 0 NOT NULL,
	"low" boolean DEFAULT false NOT NULL,
	"error" jsonb,
	"set_at" timestamp with time zone NOT NULL,
	"due_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "wanted_trustlines" (
	"agent_id" text NOT NULL,
	"asset" text NOT NULL,
	"tried" boolean DEFAULT false NOT NULL,
	"created_at" timestamp with time zone NOT NULL,
	CONSTRAINT "wanted_trustlines_agent_id_asset_pk" PRIMARY KEY("agent_id","asset")
);
--> statement-breakpoint
CREATE TABLE "budget_owners" (
	"owner_id" text PRIMARY KEY NOT NULL,
	"terms_hash" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "shared_budgets" (
	"id" text PRIMARY KEY NOT NULL,
	"serial" bigint GENERATED ALWAYS AS IDENTITY (sequence name "shared_budgets_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"owner_id" text NOT NULL,
	"name" text NOT NULL,
	"parent" text,
	"limits" jsonb NOT NULL,
	"pending" jsonb,
	"effective_at" timestamp with time zone,
	"deleted_at" timestamp with time zone,
	"created_at" timestamp with time zone NOT NULL,
	CONSTRAINT "shared_budgets_ownerId_name_unique" UNIQUE("owner_id","name")
);
--> statement-breakpoint
CREATE TABLE "tasks" (
	"id" text PRIMARY KEY NOT NULL,
	"serial" bigint GENERATED ALWAYS AS IDENTITY (sequence name "tasks_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"agent_id" text NOT NULL,
	"path" text[] NOT NULL,
	"maker_key_id" text,
	"name" text NOT NULL,
	"limits" jsonb NOT NULL,
	"payees" jsonb,
	"status" text NOT NULL,
	"failures" integer DEFAULT 0 NOT NULL,
	"expires_at" timestamp with time zone NOT NULL,
	"ended_at" timestamp with time zone,
	"due_at" timestamp with time zone,
	"created_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "recollections" (
	"intent_id" text PRIMARY KEY NOT NULL,
	"signings" jsonb NOT NULL,
	"overruled" boolean DEFAULT false NOT NULL,
	"answered_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "batches" (
	"id" text PRIMARY KEY NOT NULL,
	"serial" bigint GENERATED ALWAYS AS IDENTITY (sequence name "batches_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"agent_id" text NOT NULL,
	"head" jsonb NOT NULL,
	"hash" text NOT NULL,
	"status" text NOT NULL,
	"decision" jsonb NOT NULL,
	"approval_id" text,
	"reason" text,
	"reference" text,
	"retry_of" text,
	"failure_counted" boolean DEFAULT false NOT NULL,
	"short_since" timestamp with time zone,
	"rest_until" timestamp with time zone,
	"submitted_by" text NOT NULL,
	"key_id" text,
	"idempotency_key" text,
	"request_hash" text,
	"created_at" timestamp with time zone NOT NULL,
	"updated_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "waiters" (
	"slot" integer PRIMARY KEY NOT NULL,
	"holder" text NOT NULL,
	"until" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "deposits" (
	"id" text PRIMARY KEY NOT NULL,
	"serial" bigint GENERATED ALWAYS AS IDENTITY (sequence name "deposits_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"agent_id" text NOT NULL,
	"account" text NOT NULL,
	"asset" text NOT NULL,
	"amount" numeric(30, 0) NOT NULL,
	"sender" text,
	"memo" jsonb,
	"tx_hash" text NOT NULL,
	"ledger" integer NOT NULL,
	"closed_at" timestamp with time zone NOT NULL,
	"ration" text
);
--> statement-breakpoint
CREATE TABLE "spending" (
	"closed_at" timestamp with time zone NOT NULL,
	"ledger" integer NOT NULL,
	"place" integer NOT NULL,
	"line" integer NOT NULL,
	"owner_id" text NOT NULL,
	"agent_id" text NOT NULL,
	"account" text NOT NULL,
	"asset" text NOT NULL,
	"amount" numeric(30, 0) NOT NULL,
	"payee" text,
	"recipient" text,
	"tags" jsonb,
	"task_id" text,
	"budget_ids" text[],
	CONSTRAINT "spending_agent_id_ledger_place_account_line_pk" PRIMARY KEY("agent_id","ledger","place","account","line")
);
--> statement-breakpoint
DROP INDEX "intents_housekeeping";
--> statement-breakpoint
DROP INDEX "intents_waiting_for_lane";
--> statement-breakpoint
ALTER TABLE "approvals" ALTER COLUMN "intent_id" DROP NOT NULL;
--> statement-breakpoint
ALTER TABLE "budget_accounts" ADD COLUMN "posted_hour" numeric(30, 0) DEFAULT 0 NOT NULL;
--> statement-breakpoint
ALTER TABLE "budget_accounts" ADD COLUMN "posted_week" numeric(30, 0) DEFAULT 0 NOT NULL;
--> statement-breakpoint
ALTER TABLE "budget_accounts" ADD COLUMN "posted_month" numeric(30, 0) DEFAULT 0 NOT NULL;
--> statement-breakpoint
ALTER TABLE "budget_accounts" ADD COLUMN "posted_total" numeric(30, 0) DEFAULT 0 NOT NULL;
--> statement-breakpoint
ALTER TABLE "budget_accounts" ADD COLUMN "warned" jsonb DEFAULT '{}'::jsonb NOT NULL;
--> statement-breakpoint
ALTER TABLE "reservations" ADD COLUMN "posted_at" timestamp with time zone;
--> statement-breakpoint
ALTER TABLE "agents" ADD COLUMN "tags" jsonb DEFAULT '{}'::jsonb NOT NULL;
--> statement-breakpoint
ALTER TABLE "agents" ADD COLUMN "unreconciled_since" timestamp with time zone;
--> statement-breakpoint
ALTER TABLE "agents" ADD COLUMN "funded_by" text;
--> statement-breakpoint
ALTER TABLE "agents" ADD COLUMN "funder_address" text;
--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "batch_id" text;
--> statement-breakpoint
ALTER TABLE "attempts" ADD COLUMN "bump_to" bigint;
--> statement-breakpoint
ALTER TABLE "attempts" ADD COLUMN "partner" jsonb;
--> statement-breakpoint
ALTER TABLE "attempts" ADD COLUMN "pair" text;
--> statement-breakpoint
ALTER TABLE "attempts" ADD COLUMN "replaces" text[];
--> statement-breakpoint
ALTER TABLE "attempts" ADD COLUMN "noted" boolean DEFAULT false NOT NULL;
--> statement-breakpoint
ALTER TABLE "deployment" ADD COLUMN "beat" jsonb;
--> statement-breakpoint
ALTER TABLE "deployment" ADD COLUMN "restore" jsonb;
--> statement-breakpoint
ALTER TABLE "intents" ADD COLUMN "batch_id" text;
--> statement-breakpoint
ALTER TABLE "intents" ADD COLUMN "batch_index" integer;
--> statement-breakpoint
ALTER TABLE "intents" ADD COLUMN "cost" numeric(30, 0);
--> statement-breakpoint
ALTER TABLE "intents" ADD COLUMN "request_id" text;
--> statement-breakpoint
ALTER TABLE "intents" ADD COLUMN "timings" jsonb;
--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "riders" text[] DEFAULT '{}' NOT NULL;
--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "batch_id" text;
--> statement-breakpoint
ALTER TABLE "movements" ADD COLUMN "riders" text[];
--> statement-breakpoint
ALTER TABLE "movements" ADD COLUMN "booking" text DEFAULT 'due' NOT NULL;
--> statement-breakpoint
ALTER TABLE "top_ups" ADD CONSTRAINT "top_ups_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;
--> statement-breakpoint
ALTER TABLE "wanted_trustlines" ADD CONSTRAINT "wanted_trustlines_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;
--> statement-breakpoint
ALTER TABLE "tasks" ADD CONSTRAINT "tasks_id_api_keys_id_fk" FOREIGN KEY ("id") REFERENCES "public"."api_keys"("id") ON DELETE no action ON UPDATE no action;
--> statement-breakpoint
ALTER TABLE "tasks" ADD CONSTRAINT "tasks_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;
--> statement-breakpoint
ALTER TABLE "batches" ADD CONSTRAINT "batches_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;
--> statement-breakpoint
CREATE INDEX "shared_budgets_due" ON "shared_budgets" USING btree ("effective_at") WHERE effective_at is not null;
--> statement-breakpoint
CREATE INDEX "tasks_agent_id_serial_index" ON "tasks" USING btree ("agent_id","serial");
--> statement-breakpoint
CREATE INDEX "tasks_open" ON "tasks" USING btree ("agent_id","due_at") WHERE due_at is not null;
--> statement-breakpoint
CREATE INDEX "batches_agent_id_serial_index" ON "batches" USING btree ("agent_id","serial");
--> statement-breakpoint
CREATE UNIQUE INDEX "batches_agent_id_idempotency_key_index" ON "batches" USING btree ("agent_id","idempotency_key") WHERE idempotency_key is not null;
--> statement-breakpoint
CREATE INDEX "batches_retries" ON "batches" USING btree ("retry_of") WHERE retry_of is not null;
--> statement-breakpoint
CREATE INDEX "batches_open" ON "batches" USING btree ("agent_id") WHERE status in ('awaiting_approval', 'running');
--> statement-breakpoint
CREATE INDEX "deposits_agent_id_serial_index" ON "deposits" USING btree ("agent_id","serial");
--> statement-breakpoint
CREATE INDEX "deposits_ration_index" ON "deposits" USING btree ("ration") WHERE ration is not null;
--> statement-breakpoint
CREATE INDEX "spending_owner_id_closed_at_index" ON "spending" USING btree ("owner_id","closed_at");
--> statement-breakpoint
ALTER TABLE "approvals" ADD CONSTRAINT "approvals_batch_id_batches_id_fk" FOREIGN KEY ("batch_id") REFERENCES "public"."batches"("id") ON DELETE no action ON UPDATE no action;
--> statement-breakpoint
ALTER TABLE "intents" ADD CONSTRAINT "intents_batch_id_batches_id_fk" FOREIGN KEY ("batch_id") REFERENCES "public"."batches"("id") ON DELETE no action ON UPDATE no action;
--> statement-breakpoint
CREATE INDEX "reservations_posted" ON "reservations" USING btree ("account_id","posted_at") WHERE posted_at is not null;
--> statement-breakpoint
CREATE INDEX "attempts_source_nonce_index" ON "attempts" USING btree ("source","nonce");
--> statement-breakpoint
CREATE INDEX "intents_by_reference" ON "intents" USING btree ("agent_id","reference") WHERE reference is not null;
--> statement-breakpoint
CREATE UNIQUE INDEX "intents_by_batch" ON "intents" USING btree ("batch_id","batch_index") WHERE batch_id is not null;
--> statement-breakpoint
CREATE INDEX "intents_by_tag" ON "intents" USING gin ((intent -> 'tags') jsonb_path_ops) WHERE intent -> 'tags' is not null;
--> statement-breakpoint
CREATE INDEX "lanes_of_batch" ON "lanes" USING btree ("batch_id") WHERE batch_id is not null and intent_id is not null;
--> statement-breakpoint
CREATE INDEX "movements_unbooked" ON "movements" USING btree ("ledger","place") WHERE verdict is not null and booking <> 'done';
--> statement-breakpoint
CREATE INDEX "intents_housekeeping" ON "intents" USING btree ("agent_id","serial") WHERE intent ->> 'type' in ('withdrawal', 'close', 'recovery_signer', 'registry', 'upkeep', 'open_trustlines', 'sponsorship');
--> statement-breakpoint
CREATE INDEX "intents_waiting_for_lane" ON "intents" USING btree ("agent_id",coalesce(batch_id, ''),"serial") WHERE waiting_for_lane;
--> statement-breakpoint
ALTER TABLE "approvals" ADD CONSTRAINT "approvals_for_one" CHECK ((intent_id is null) <> (batch_id is null));
--> statement-breakpoint
-- An agent's day and month of one asset become one account, which counts the other windows too.
ALTER TABLE reservations DISABLE TRIGGER reservations_end_once;
--> statement-breakpoint
DELETE FROM reservations WHERE account_id LIKE '%/month';
--> statement-breakpoint
UPDATE reservations SET account_id = left(account_id, -length('/day')), posted_at = CASE status WHEN 'posted' THEN (
  SELECT coalesce(attempts.closed_at, intents.updated_at) FROM intents LEFT JOIN attempts ON attempts.id = intents.attempt_id
  WHERE intents.id = holder) END;
--> statement-breakpoint
ALTER TABLE reservations ENABLE TRIGGER reservations_end_once;
--> statement-breakpoint
UPDATE budget_accounts AS daily SET posted_month = monthly.posted FROM budget_accounts AS monthly
WHERE daily.id LIKE '%/day' AND monthly.id = left(daily.id, -length('day')) || 'month'
  AND monthly.period = date_trunc('month', daily.period::timestamp)::date;
--> statement-breakpoint
DELETE FROM budget_accounts WHERE id LIKE '%/month';
--> statement-breakpoint
UPDATE budget_accounts SET id = left(id, -length('/day')), posted_week = posted, posted_total = greatest(posted, posted_month);
--> statement-breakpoint
-- The hour, the week and the total start from what was confirmed, some of which is older than reservations.
CREATE TEMPORARY TABLE paid_before AS
WITH confirmed AS (
  SELECT intents.id, intents.agent_id, intent, coalesce(attempts.closed_at, updated_at) AS at
  FROM intents LEFT JOIN attempts ON attempts.id = intents.attempt_id WHERE status = 'confirmed'
), legs AS (
  SELECT id, agent_id, at, intent AS leg FROM confirmed WHERE intent ->> 'type' IN ('payment', 'x402')
  UNION ALL
  SELECT id, agent_id, at, call -> 'moves' FROM confirmed, jsonb_path_query(intent, 'strict $.authorises.** ? (exists (@.moves))') AS call
  WHERE intent ->> 'type' = 'contract_call'
)
SELECT id, agent_id || '/' || (leg ->> 'asset') AS account_id, at, sum(replace(leg ->> 'amount', '.', '')::numeric) AS spent
FROM legs GROUP BY 1, 2, 3;
--> statement-breakpoint
INSERT INTO reservations (holder, account_id, amount, status, spent, posted_at)
SELECT id, account_id, spent, 'posted', spent, at FROM paid_before WHERE at > database_now() - interval '1 hour'
ON CONFLICT DO NOTHING;
--> statement-breakpoint
UPDATE budget_accounts SET posted_hour = sums.hour, posted_week = greatest(posted_week, sums.week), posted_total = greatest(posted_total, sums.total)
FROM (
  SELECT account_id, sum(spent) AS total,
    coalesce(sum(spent) FILTER (WHERE at > database_now() - interval '1 hour'), 0) AS hour,
    coalesce(sum(spent) FILTER (WHERE at AT TIME ZONE 'UTC' >= date_trunc('week', account.period::timestamp)), 0) AS week
  FROM paid_before JOIN budget_accounts AS account ON account.id = account_id GROUP BY 1) AS sums
WHERE id = sums.account_id;
--> statement-breakpoint
DROP TABLE paid_before;
--> statement-breakpoint
-- What was judged before this release is booked without events.
UPDATE "movements" SET "booking" = 'again' WHERE "verdict" IS NOT NULL;
