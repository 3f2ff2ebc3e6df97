CREATE TABLE "creations" (
	"key_hash" text PRIMARY KEY NOT NULL,
	"request_hash" text NOT NULL,
	"resource_id" text,
	"sealed_reply" text,
	"created_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "replaced_keys" (
	"hash" text PRIMARY KEY NOT NULL,
	"key_id" text NOT NULL,
	"expires_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "old_key_checks" (
	"address" text PRIMARY KEY NOT NULL,
	"pinned" text,
	"found" jsonb DEFAULT '[]'::jsonb NOT NULL,
	"asked_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "recovery_keys" (
	"address" text PRIMARY KEY NOT NULL
);
--> statement-breakpoint
CREATE TABLE "upkeep_notes" (
	"agent_id" text PRIMARY KEY NOT NULL,
	"due_at_ledger" integer NOT NULL,
	"risks" jsonb DEFAULT '[]'::jsonb NOT NULL
);
--> statement-breakpoint
ALTER TABLE "agents" DROP CONSTRAINT "agents_address_unique";
--> statement-breakpoint
DROP INDEX "intents_agent_id_reference_index";
--> statement-breakpoint
DROP INDEX "envelopes_one_live_per_lane";
--> statement-breakpoint
DROP INDEX "intents_housekeeping";
--> statement-breakpoint
ALTER TABLE "agents" ADD COLUMN "address_unproved" boolean DEFAULT false NOT NULL;
--> statement-breakpoint
ALTER TABLE "agents" ADD COLUMN "pause" jsonb;
--> statement-breakpoint
ALTER TABLE "agents" ADD COLUMN "message_counts" jsonb;
--> statement-breakpoint
ALTER TABLE "deployment" ADD COLUMN "known_ledger" jsonb;
--> statement-breakpoint
ALTER TABLE "deployment" ADD COLUMN "network_reset" boolean DEFAULT false NOT NULL;
--> statement-breakpoint
ALTER TABLE "envelopes" ADD COLUMN "source_unproved" boolean DEFAULT false NOT NULL;
--> statement-breakpoint
ALTER TABLE "intents" ADD COLUMN "own_lane" boolean DEFAULT false NOT NULL;
--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "fees_by_owner" jsonb DEFAULT '{}'::jsonb NOT NULL;
--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "fees_day" text;
--> statement-breakpoint
ALTER TABLE "people" ADD COLUMN "accepted_at" timestamp with time zone;
--> statement-breakpoint
ALTER TABLE "webhooks" ADD COLUMN "key_id" text;
--> statement-breakpoint
ALTER TABLE "webhooks" ADD COLUMN "pace" integer;
--> statement-breakpoint
ALTER TABLE "webhooks" ADD COLUMN "paused_until" timestamp with time zone;
--> statement-breakpoint
ALTER TABLE "webhooks" ADD COLUMN "removed_at" timestamp with time zone;
--> statement-breakpoint
ALTER TABLE "replaced_keys" ADD CONSTRAINT "replaced_keys_key_id_api_keys_id_fk" FOREIGN KEY ("key_id") REFERENCES "public"."api_keys"("id") ON DELETE no action ON UPDATE no action;
--> statement-breakpoint
ALTER TABLE "old_key_checks" ADD CONSTRAINT "old_key_checks_address_lanes_address_fk" FOREIGN KEY ("address") REFERENCES "public"."lanes"("address") ON DELETE cascade ON UPDATE no action;
--> statement-breakpoint
ALTER TABLE "upkeep_notes" ADD CONSTRAINT "upkeep_notes_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;
--> statement-breakpoint
CREATE INDEX "creations_sealed" ON "creations" USING btree ("created_at") WHERE sealed_reply is not null;
--> statement-breakpoint
CREATE INDEX "replaced_keys_key_id_index" ON "replaced_keys" USING btree ("key_id");
--> statement-breakpoint
CREATE UNIQUE INDEX "agents_address_index" ON "agents" USING btree ("address") WHERE not address_unproved;
--> statement-breakpoint
CREATE UNIQUE INDEX "envelopes_one_live_per_claim" ON "envelopes" USING btree ("agent_id") WHERE outcome is null and source_unproved;
--> statement-breakpoint
CREATE UNIQUE INDEX "intents_reference_agent_id_index" ON "intents" USING btree ("reference","agent_id") WHERE reference is not null and status not in ('denied', 'failed', 'rejected', 'expired', 'cancelled');
--> statement-breakpoint
CREATE INDEX "intents_behind_own" ON "intents" USING btree ("agent_id") WHERE status = 'queued' and error ->> 'code' = 'payments_in_flight';
--> statement-breakpoint
CREATE INDEX "deliveries_unanswered" ON "deliveries" USING btree ("id") WHERE due_at is not null and attempts = 1 and last_error is null;
--> statement-breakpoint
CREATE UNIQUE INDEX "envelopes_one_live_per_lane" ON "envelopes" USING btree ("source") WHERE outcome is null and not source_unproved;
--> statement-breakpoint
CREATE INDEX "intents_housekeeping" ON "intents" USING btree ("agent_id","serial") WHERE intent ->> 'type' in ('withdrawal', 'close', 'recovery_signer', 'registry', 'upkeep');
--> statement-breakpoint
ALTER TABLE "movements" ADD COLUMN "account" text DEFAULT 'own' NOT NULL;
--> statement-breakpoint
ALTER TABLE "movements" ADD COLUMN "as_source" boolean DEFAULT false NOT NULL;
--> statement-breakpoint
ALTER TABLE "movements" ADD COLUMN "weights" jsonb;
--> statement-breakpoint
ALTER TABLE "movements" DROP CONSTRAINT "movements_agent_id_ledger_place_pk";
--> statement-breakpoint
ALTER TABLE "movements" ADD CONSTRAINT "movements_agent_id_ledger_place_account_pk" PRIMARY KEY("agent_id","ledger","place","account");
--> statement-breakpoint
ALTER TABLE "trails" ADD COLUMN "account" text DEFAULT 'own' NOT NULL;
--> statement-breakpoint
ALTER TABLE "trails" DROP CONSTRAINT "trails_pkey";
--> statement-breakpoint
ALTER TABLE "trails" ADD CONSTRAINT "trails_agent_id_account_pk" PRIMARY KEY("agent_id","account");
--> statement-breakpoint
UPDATE "movements" SET "as_source" = true WHERE "verdict" IS NULL AND "signed" AND "nonces" = '[]';
--> statement-breakpoint
-- The time as it is, where purser_now() is the time at which the statement began.
CREATE FUNCTION purser_clock() RETURNS timestamptz LANGUAGE sql VOLATILE
  RETURN purser_now() + date_trunc('milliseconds', clock_timestamp() - statement_timestamp());
--> statement-breakpoint
-- Volatile, so it reads what has committed since its caller's statement began to wait for a lock.
CREATE FUNCTION deployment_state(sending boolean, OUT now timestamptz, OUT kill_switch boolean, OUT held boolean)
LANGUAGE plpgsql VOLATILE AS $$
BEGIN
  IF sending THEN PERFORM pg_advisory_xact_lock_shared(7002); END IF;
  SELECT purser_clock(), d.kill_switch, d.held_since IS NOT NULL INTO now, kill_switch, held FROM deployment d;
END $$;
--> statement-breakpoint
-- The bids of live withdrawals, closings and tombstones move to the budget that now counts them.
WITH live AS (
  SELECT envelopes.agent_id, sum(bid) AS bids FROM envelopes JOIN intents ON intents.id = intent_id
  WHERE outcome IS NULL AND (intent ->> 'type' IN ('withdrawal', 'close') OR intent -> 'entry' ->> 'action' = 'deactivate')
  GROUP BY envelopes.agent_id
), moved AS (
  UPDATE budgets SET held = held - bids FROM live WHERE budgets.agent_id = live.agent_id AND asset = 'fees'
  RETURNING budgets.agent_id, day, bids
)
INSERT INTO budgets (agent_id, asset, day, spent_today, spent_this_month, held)
SELECT agent_id, 'winding down fees', day, 0, 0, bids FROM moved;
--> statement-breakpoint
-- Gives each agent that is paused already its cause, from its activity chain. Run it after "agents"."pause" is added.
UPDATE "agents" SET "pause" = (
  SELECT CASE
    WHEN cause.record ->> 'event' = 'agent.paused' THEN jsonb_build_object(
      'code', 'paused_by_person',
      'message', CASE cause.record #>> '{actor,role}' WHEN 'owner' THEN 'Its owner' ELSE 'An approver' END || ' paused it.')
    WHEN cause.failures IS NULL THEN cause.record -> 'error'
    ELSE jsonb_build_object(
      'code', 'repeated_failures',
      'message', 'Purser paused it after '
        || CASE cause.failures WHEN 1 THEN '1 failure' ELSE cause.failures || ' failures in a row' END
        || coalesce(': ' || (
          SELECT string_agg(times || ' ' || what, ', ' ORDER BY times DESC, latest DESC)
          FROM (
            SELECT what, count(*) AS times, max(sequence) AS latest
            FROM (
              SELECT sequence, CASE record ->> 'event'
                WHEN 'intent.denied' THEN 'denied by the rule ' || (record #>> '{decision,rule}')
                ELSE 'failed with ' || (record #>> '{error,code}') END AS what
              FROM "activity"
              WHERE chain = "agents"."id" AND sequence < cause.sequence
                AND coalesce(record #>> '{intent,type}', '') NOT IN ('withdrawal', 'close', 'recovery_signer', 'registry')
                AND CASE record ->> 'event'
                  WHEN 'intent.failed' THEN true
                  WHEN 'instruction.failed' THEN record #>> '{error,code}' = 'unusable_reply'
                  WHEN 'intent.denied' THEN record #>> '{decision,rule}'
                    NOT IN ('kill_switch', 'agent_status', 'daily_limit', 'monthly_limit', 'fee_limit')
                END
              ORDER BY sequence DESC LIMIT cause.failures) AS counted
            GROUP BY what) AS grouped), '')
        || '.')
  END
  FROM (
    SELECT sequence, record, (record #>> '{details,failures}')::integer AS failures
    FROM "activity"
    WHERE chain = "agents"."id" AND record ->> 'event' IN ('agent.paused', 'agent.halted', 'agent.drift')
    ORDER BY sequence DESC LIMIT 1) AS cause)
WHERE "standing" = 'paused';
--> statement-breakpoint
-- A wallet's address is proved only if the account has signed for that agent.
UPDATE agents SET address_unproved = true
WHERE signer IN ('wallet', 'hardware') AND NOT EXISTS (
  SELECT FROM envelopes WHERE agent_id = agents.id
    AND (wallet_signature IS NOT NULL OR outcome IN ('succeeded', 'failed')));
--> statement-breakpoint
UPDATE envelopes SET source_unproved = true WHERE agent_id IN (SELECT id FROM agents WHERE address_unproved);
--> statement-breakpoint
DELETE FROM lanes WHERE agent_id IN (SELECT id FROM agents WHERE address_unproved);
--> statement-breakpoint
-- Those that waited for such a lane ask for their envelope again.
UPDATE intents SET signer_ready = false, waiting_for_lane = false, due_at = purser_now()
WHERE status = 'queued' AND signer_ready AND agent_id IN (SELECT id FROM agents WHERE address_unproved);
--> statement-breakpoint
-- An approver who has signed in or voted for an owner has accepted that owner. Their default stays as it was.
WITH known AS (
  SELECT record -> 'details' ->> 'ownerId' AS owner_id, record -> 'actor' ->> 'subject' AS subject FROM activity
  WHERE chain = 'deployment' AND record ->> 'event' = 'session.started' AND record -> 'actor' ->> 'role' = 'approver'
    AND record -> 'details' ->> 'method' IN ('wallet', 'oidc')
  UNION
  SELECT owner_id, vote ->> 'subject' FROM approvals, jsonb_array_elements(votes) AS vote
  WHERE vote ->> 'keyId' IN (SELECT id FROM people))
UPDATE people SET accepted_at = api_keys.created_at FROM api_keys JOIN known USING (owner_id, subject)
WHERE api_keys.id = people.id;
