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
CREATE TABLE "waiters" (
	"slot" integer PRIMARY KEY NOT NULL,
	"holder" text NOT NULL,
	"until" timestamp with time zone NOT NULL
);
--> statement-breakpoint
DROP INDEX "intents_housekeeping";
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
ALTER TABLE "wanted_trustlines" ADD CONSTRAINT "wanted_trustlines_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;
--> statement-breakpoint
ALTER TABLE "tasks" ADD CONSTRAINT "tasks_id_api_keys_id_fk" FOREIGN KEY ("id") REFERENCES "public"."api_keys"("id") ON DELETE no action ON UPDATE no action;
--> statement-breakpoint
ALTER TABLE "tasks" ADD CONSTRAINT "tasks_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;
--> statement-breakpoint
CREATE INDEX "shared_budgets_due" ON "shared_budgets" USING btree ("effective_at") WHERE effective_at is not null;
--> statement-breakpoint
CREATE INDEX "tasks_agent_id_serial_index" ON "tasks" USING btree ("agent_id","serial");
--> statement-breakpoint
CREATE INDEX "tasks_open" ON "tasks" USING btree ("agent_id","due_at") WHERE due_at is not null;
--> statement-breakpoint
CREATE INDEX "reservations_posted" ON "reservations" USING btree ("account_id","posted_at") WHERE posted_at is not null;
--> statement-breakpoint
CREATE INDEX "intents_housekeeping" ON "intents" USING btree ("agent_id","serial") WHERE intent ->> 'type' in ('withdrawal', 'close', 'recovery_signer', 'registry', 'upkeep', 'open_trustlines');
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
