CREATE TABLE "activity" (
	"chain" text NOT NULL,
	"sequence" bigint NOT NULL,
	"record" jsonb NOT NULL,
	CONSTRAINT "activity_chain_sequence_pk" PRIMARY KEY("chain","sequence")
);
--> statement-breakpoint
CREATE TABLE "agents" (
	"id" text PRIMARY KEY NOT NULL,
	"serial" bigint GENERATED ALWAYS AS IDENTITY (sequence name "agents_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"owner_id" text NOT NULL,
	"name" text NOT NULL,
	"persona" text,
	"address" text,
	"contract_address" text,
	"recovery_address" text,
	"capabilities" jsonb NOT NULL,
	"signer" text NOT NULL,
	"standing" text DEFAULT 'active' NOT NULL,
	"funded" boolean DEFAULT false NOT NULL,
	"funding_checked_at" timestamp with time zone,
	"provisioning_error" jsonb,
	"failures" integer DEFAULT 0 NOT NULL,
	"policy_version" integer DEFAULT 0 NOT NULL,
	"policy_hash" text DEFAULT '' NOT NULL,
	"chain_length" bigint DEFAULT 0 NOT NULL,
	"chain_head" text,
	"created_at" timestamp with time zone NOT NULL,
	CONSTRAINT "agents_address_unique" UNIQUE("address"),
	CONSTRAINT "agents_contractAddress_unique" UNIQUE("contract_address")
);
--> statement-breakpoint
CREATE TABLE "budgets" (
	"agent_id" text NOT NULL,
	"asset" text NOT NULL,
	"day" date NOT NULL,
	"spent_today" numeric(30, 0) NOT NULL,
	"spent_this_month" numeric(30, 0) NOT NULL,
	"held" numeric(30, 0) NOT NULL,
	CONSTRAINT "budgets_agent_id_asset_pk" PRIMARY KEY("agent_id","asset"),
	CONSTRAINT "budgets_held_not_negative" CHECK ("budgets"."held" >= 0)
);
--> statement-breakpoint
CREATE TABLE "policies" (
	"agent_id" text NOT NULL,
	"version" integer NOT NULL,
	"policy" jsonb NOT NULL,
	"created_at" timestamp with time zone NOT NULL,
	CONSTRAINT "policies_agent_id_version_pk" PRIMARY KEY("agent_id","version")
);
--> statement-breakpoint
CREATE TABLE "approvals" (
	"id" text PRIMARY KEY NOT NULL,
	"serial" bigint GENERATED ALWAYS AS IDENTITY (sequence name "approvals_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"agent_id" text NOT NULL,
	"owner_id" text NOT NULL,
	"intent_id" text NOT NULL,
	"intent_hash" text NOT NULL,
	"status" text NOT NULL,
	"required" integer NOT NULL,
	"votes" jsonb NOT NULL,
	"expires_at" timestamp with time zone NOT NULL,
	"created_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "deployment" (
	"single" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"network" text,
	"kill_switch" boolean DEFAULT false NOT NULL,
	"kill_switch_reason" text,
	"held_since" timestamp with time zone,
	"hold_reason" text,
	"channel_key" text,
	"channels_busy_until" timestamp with time zone,
	"swept_at" timestamp with time zone,
	"chain_length" bigint DEFAULT 0 NOT NULL,
	"chain_head" text,
	CONSTRAINT "deployment_single_row" CHECK ("deployment"."single")
);
--> statement-breakpoint
CREATE TABLE "instructions" (
	"id" text PRIMARY KEY NOT NULL,
	"serial" bigint GENERATED ALWAYS AS IDENTITY (sequence name "instructions_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"agent_id" text NOT NULL,
	"caller" jsonb NOT NULL,
	"request" jsonb NOT NULL,
	"idempotency_key" text,
	"request_hash" text NOT NULL,
	"status" text NOT NULL,
	"proposals" jsonb DEFAULT '[]'::jsonb NOT NULL,
	"message" text,
	"error" jsonb,
	"due_at" timestamp with time zone,
	"created_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "authorisations" (
	"intent_id" text PRIMARY KEY NOT NULL,
	"agent_id" text NOT NULL,
	"payer" text NOT NULL,
	"nonce" bigint NOT NULL,
	"debits" jsonb NOT NULL,
	"built_at_ledger" integer NOT NULL,
	"expires_at_ledger" integer NOT NULL,
	"refusal" jsonb,
	"outcome" text,
	"ledger" integer,
	"created_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "envelopes" (
	"hash" text PRIMARY KEY NOT NULL,
	"intent_id" text NOT NULL,
	"agent_id" text NOT NULL,
	"source" text NOT NULL,
	"sequence" bigint NOT NULL,
	"debits" jsonb NOT NULL,
	"bid" numeric(30, 0) NOT NULL,
	"max_time" bigint NOT NULL,
	"built_at_ledger" integer NOT NULL,
	"xdr" text NOT NULL,
	"wallet_signature" text,
	"signed_xdr" text,
	"refusal" jsonb,
	"outcome" text,
	"ledger" integer,
	"closed_at" timestamp with time zone,
	"fee_charged" numeric(30, 0),
	"result_xdr" text,
	"created_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "intents" (
	"id" text PRIMARY KEY NOT NULL,
	"serial" bigint GENERATED ALWAYS AS IDENTITY (sequence name "intents_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"agent_id" text NOT NULL,
	"intent" jsonb NOT NULL,
	"intent_hash" text NOT NULL,
	"status" text NOT NULL,
	"decision" jsonb NOT NULL,
	"approval_id" text,
	"simulation" jsonb,
	"tx_hash" text,
	"payment_header" text,
	"ledger" integer,
	"fee" numeric(30, 0),
	"error" jsonb,
	"submitted_by" text NOT NULL,
	"key_id" text,
	"idempotency_key" text,
	"request_hash" text,
	"reference" text,
	"untrusted_values" jsonb,
	"attempts" integer DEFAULT 0 NOT NULL,
	"envelope_count" integer DEFAULT 0 NOT NULL,
	"signer_ready" boolean DEFAULT false NOT NULL,
	"sign_by" timestamp with time zone,
	"waiting_for_lane" boolean DEFAULT false NOT NULL,
	"busy_until" timestamp with time zone,
	"due_at" timestamp with time zone,
	"created_at" timestamp with time zone NOT NULL,
	"updated_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "lanes" (
	"address" text PRIMARY KEY NOT NULL,
	"serial" bigint GENERATED ALWAYS AS IDENTITY (sequence name "lanes_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"agent_id" text,
	"intent_id" text,
	"leased_to_agent" text,
	"last_ledger" integer DEFAULT 0 NOT NULL,
	"spendable" numeric(30, 0),
	"checked_at" timestamp with time zone,
	CONSTRAINT "lanes_agentId_unique" UNIQUE("agent_id"),
	CONSTRAINT "lanes_intentId_unique" UNIQUE("intent_id")
);
--> statement-breakpoint
CREATE TABLE "api_keys" (
	"id" text PRIMARY KEY NOT NULL,
	"serial" bigint GENERATED ALWAYS AS IDENTITY (sequence name "api_keys_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"hash" text NOT NULL,
	"owner_id" text NOT NULL,
	"role" text NOT NULL,
	"subject" text NOT NULL,
	"agent_ids" jsonb NOT NULL,
	"expires_at" timestamp with time zone,
	"revoked_at" timestamp with time zone,
	"created_at" timestamp with time zone NOT NULL,
	CONSTRAINT "api_keys_hash_unique" UNIQUE("hash")
);
--> statement-breakpoint
CREATE TABLE "movements" (
	"agent_id" text NOT NULL,
	"ledger" integer NOT NULL,
	"place" integer NOT NULL,
	"closed_at" timestamp with time zone NOT NULL,
	"hash" text,
	"gap_since" timestamp with time zone,
	"successful" boolean NOT NULL,
	"result_code" text,
	"memo" jsonb,
	"fee" numeric(30, 0) NOT NULL,
	"source_fee" numeric(30, 0) NOT NULL,
	"changes" jsonb NOT NULL,
	"signed" boolean NOT NULL,
	"nonces" jsonb NOT NULL,
	"contract_id" text,
	"verdict" text,
	"judged_at" timestamp with time zone,
	"intent_id" text,
	CONSTRAINT "movements_agent_id_ledger_place_pk" PRIMARY KEY("agent_id","ledger","place")
);
--> statement-breakpoint
CREATE TABLE "trails" (
	"agent_id" text PRIMARY KEY NOT NULL,
	"version" integer DEFAULT 0 NOT NULL,
	"since" timestamp with time zone,
	"checked" jsonb NOT NULL,
	"opened" boolean NOT NULL,
	"target" jsonb,
	"read_through" integer NOT NULL,
	"doubts" integer DEFAULT 0 NOT NULL,
	"lost" boolean DEFAULT false NOT NULL,
	"visited_at_ledger" integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE "challenge_root" (
	"single" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"value" text DEFAULT (gen_random_uuid()::text || gen_random_uuid()::text) NOT NULL,
	CONSTRAINT "challenge_root_single_row" CHECK ("challenge_root"."single")
);
--> statement-breakpoint
CREATE TABLE "passkeys" (
	"credential_id" text PRIMARY KEY NOT NULL,
	"person_id" text NOT NULL,
	"rp_id" text NOT NULL,
	"cose_key" text NOT NULL,
	"public_key" text NOT NULL,
	"counter" bigint NOT NULL,
	"created_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "people" (
	"id" text PRIMARY KEY NOT NULL,
	"oidc_issuer" text,
	"oidc_subject" text,
	"wallet" text,
	"invitation_hash" text,
	"invitation_expires_at" timestamp with time zone,
	CONSTRAINT "people_invitationHash_unique" UNIQUE("invitation_hash")
);
--> statement-breakpoint
CREATE TABLE "sessions" (
	"id" text PRIMARY KEY NOT NULL,
	"serial" bigint GENERATED ALWAYS AS IDENTITY (sequence name "sessions_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"hash" text NOT NULL,
	"door" text NOT NULL,
	"method" text NOT NULL,
	"identity" text NOT NULL,
	"owner_id" text,
	"role" text NOT NULL,
	"subject" text NOT NULL,
	"key_id" text,
	"created_at" timestamp with time zone NOT NULL,
	"expires_at" timestamp with time zone NOT NULL,
	CONSTRAINT "sessions_hash_unique" UNIQUE("hash")
);
--> statement-breakpoint
CREATE TABLE "spent_challenges" (
	"hash" text PRIMARY KEY NOT NULL,
	"spent_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "policy_changes" (
	"id" text PRIMARY KEY NOT NULL,
	"agent_id" text NOT NULL,
	"kind" text NOT NULL,
	"proposed" jsonb NOT NULL,
	"basis" text NOT NULL,
	"loosens" jsonb NOT NULL,
	"requested_by" jsonb NOT NULL,
	"effective_at" timestamp with time zone NOT NULL,
	"created_at" timestamp with time zone NOT NULL,
	CONSTRAINT "policy_changes_agentId_kind_unique" UNIQUE("agent_id","kind")
);
--> statement-breakpoint
CREATE TABLE "channel_recovery" (
	"address" text PRIMARY KEY NOT NULL,
	"recovery_address" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "registry_notes" (
	"agent_id" text NOT NULL,
	"registry" text NOT NULL,
	"read_at" timestamp with time zone NOT NULL,
	"settled" boolean DEFAULT false NOT NULL,
	"idle_at_length" bigint,
	"diverged_at" integer,
	"obstacle" jsonb,
	"retry_at" timestamp with time zone,
	CONSTRAINT "registry_notes_agent_id_registry_pk" PRIMARY KEY("agent_id","registry")
);
--> statement-breakpoint
CREATE TABLE "schedules" (
	"id" text PRIMARY KEY NOT NULL,
	"serial" bigint GENERATED ALWAYS AS IDENTITY (sequence name "schedules_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"agent_id" text NOT NULL,
	"cron" text NOT NULL,
	"time_zone" text NOT NULL,
	"intent" jsonb NOT NULL,
	"created_by" jsonb NOT NULL,
	"key_id" text,
	"idempotency_key" text,
	"next_run_at" timestamp with time zone,
	"last_run_at" timestamp with time zone,
	"last_intent_id" text,
	"last_error" jsonb,
	"created_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "deliveries" (
	"id" text PRIMARY KEY NOT NULL,
	"serial" bigint GENERATED ALWAYS AS IDENTITY (sequence name "deliveries_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"webhook_id" text NOT NULL,
	"event" text NOT NULL,
	"body" text NOT NULL,
	"status" text NOT NULL,
	"attempts" integer NOT NULL,
	"last_error" jsonb,
	"due_at" timestamp with time zone,
	"created_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "webhooks" (
	"id" text PRIMARY KEY NOT NULL,
	"serial" bigint GENERATED ALWAYS AS IDENTITY (sequence name "webhooks_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"owner_id" text NOT NULL,
	"url" text NOT NULL,
	"secret" text NOT NULL,
	"format" text NOT NULL,
	"events" jsonb,
	"status" text DEFAULT 'active' NOT NULL,
	"created_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
ALTER TABLE "budgets" ADD CONSTRAINT "budgets_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "policies" ADD CONSTRAINT "policies_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "approvals" ADD CONSTRAINT "approvals_intent_id_intents_id_fk" FOREIGN KEY ("intent_id") REFERENCES "public"."intents"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "instructions" ADD CONSTRAINT "instructions_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "authorisations" ADD CONSTRAINT "authorisations_intent_id_intents_id_fk" FOREIGN KEY ("intent_id") REFERENCES "public"."intents"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "envelopes" ADD CONSTRAINT "envelopes_intent_id_intents_id_fk" FOREIGN KEY ("intent_id") REFERENCES "public"."intents"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "intents" ADD CONSTRAINT "intents_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "lanes" ADD CONSTRAINT "lanes_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "movements" ADD CONSTRAINT "movements_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "trails" ADD CONSTRAINT "trails_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "passkeys" ADD CONSTRAINT "passkeys_person_id_people_id_fk" FOREIGN KEY ("person_id") REFERENCES "public"."people"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "people" ADD CONSTRAINT "people_id_api_keys_id_fk" FOREIGN KEY ("id") REFERENCES "public"."api_keys"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "policy_changes" ADD CONSTRAINT "policy_changes_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "channel_recovery" ADD CONSTRAINT "channel_recovery_address_lanes_address_fk" FOREIGN KEY ("address") REFERENCES "public"."lanes"("address") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "registry_notes" ADD CONSTRAINT "registry_notes_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "schedules" ADD CONSTRAINT "schedules_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "deliveries" ADD CONSTRAINT "deliveries_webhook_id_webhooks_id_fk" FOREIGN KEY ("webhook_id") REFERENCES "public"."webhooks"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "agents_owner_id_serial_index" ON "agents" USING btree ("owner_id","serial");--> statement-breakpoint
CREATE INDEX "approvals_owner_id_serial_index" ON "approvals" USING btree ("owner_id","serial");--> statement-breakpoint
CREATE INDEX "approvals_pending" ON "approvals" USING btree ("owner_id","expires_at") WHERE status = 'pending';--> statement-breakpoint
CREATE INDEX "instructions_agent_id_serial_index" ON "instructions" USING btree ("agent_id","serial");--> statement-breakpoint
CREATE UNIQUE INDEX "instructions_agent_id_idempotency_key_index" ON "instructions" USING btree ("agent_id","idempotency_key") WHERE idempotency_key is not null;--> statement-breakpoint
CREATE INDEX "instructions_unfinished" ON "instructions" USING btree ("agent_id","due_at") WHERE due_at is not null;--> statement-breakpoint
CREATE INDEX "authorisations_live" ON "authorisations" USING btree ("agent_id") WHERE outcome is null;--> statement-breakpoint
CREATE INDEX "authorisations_agent_id_ledger_index" ON "authorisations" USING btree ("agent_id","ledger");--> statement-breakpoint
CREATE INDEX "envelopes_intent_id_index" ON "envelopes" USING btree ("intent_id");--> statement-breakpoint
CREATE UNIQUE INDEX "envelopes_one_live_per_intent" ON "envelopes" USING btree ("agent_id","intent_id") WHERE outcome is null;--> statement-breakpoint
CREATE UNIQUE INDEX "envelopes_one_live_per_lane" ON "envelopes" USING btree ("source") WHERE outcome is null;--> statement-breakpoint
CREATE INDEX "envelopes_agent_id_ledger_index" ON "envelopes" USING btree ("agent_id","ledger");--> statement-breakpoint
CREATE INDEX "intents_agent_id_serial_index" ON "intents" USING btree ("agent_id","serial");--> statement-breakpoint
CREATE UNIQUE INDEX "intents_agent_id_idempotency_key_index" ON "intents" USING btree ("agent_id","idempotency_key") WHERE idempotency_key is not null;--> statement-breakpoint
CREATE UNIQUE INDEX "intents_agent_id_reference_index" ON "intents" USING btree ("agent_id","reference") WHERE reference is not null and status not in ('denied', 'failed', 'rejected', 'expired', 'cancelled');--> statement-breakpoint
CREATE INDEX "intents_unpaid" ON "intents" USING btree ("agent_id","status","serial") WHERE status in ('denied', 'failed', 'rejected', 'expired', 'cancelled');--> statement-breakpoint
CREATE INDEX "intents_answered" ON "intents" USING btree ("agent_id","updated_at") WHERE status in ('confirmed', 'rejected');--> statement-breakpoint
CREATE INDEX "intents_unfinished" ON "intents" USING btree ("status","due_at") WHERE status in ('queued', 'awaiting_approval', 'awaiting_signature', 'signing', 'submitted', 'dead_letter');--> statement-breakpoint
CREATE INDEX "intents_housekeeping" ON "intents" USING btree ("agent_id","serial") WHERE intent ->> 'type' in ('withdrawal', 'close', 'recovery_signer', 'registry');--> statement-breakpoint
CREATE INDEX "intents_waiting_for_lane" ON "intents" USING btree ("agent_id","serial") WHERE waiting_for_lane;--> statement-breakpoint
CREATE INDEX "lanes_leased_to_agent_index" ON "lanes" USING btree ("leased_to_agent");--> statement-breakpoint
CREATE INDEX "api_keys_owner_id_serial_index" ON "api_keys" USING btree ("owner_id","serial");--> statement-breakpoint
CREATE INDEX "movements_agent_id_closed_at_index" ON "movements" USING btree ("agent_id","closed_at");--> statement-breakpoint
CREATE INDEX "movements_not_ours" ON "movements" USING btree ("agent_id","verdict","ledger") WHERE verdict is null or verdict in ('allowance', 'drift', 'forgotten');--> statement-breakpoint
CREATE INDEX "movements_gaps" ON "movements" USING btree ("agent_id","closed_at") WHERE hash is null;--> statement-breakpoint
CREATE INDEX "passkeys_person_id_index" ON "passkeys" USING btree ("person_id");--> statement-breakpoint
CREATE INDEX "people_oidc_subject_index" ON "people" USING btree ("oidc_subject");--> statement-breakpoint
CREATE INDEX "people_wallet_index" ON "people" USING btree ("wallet");--> statement-breakpoint
CREATE INDEX "sessions_owner_id_serial_index" ON "sessions" USING btree ("owner_id","serial");--> statement-breakpoint
CREATE INDEX "sessions_identity_index" ON "sessions" USING btree ("identity");--> statement-breakpoint
CREATE INDEX "sessions_expires_at_index" ON "sessions" USING btree ("expires_at");--> statement-breakpoint
CREATE INDEX "policy_changes_effective_at_index" ON "policy_changes" USING btree ("effective_at");--> statement-breakpoint
CREATE INDEX "schedules_agent_id_serial_index" ON "schedules" USING btree ("agent_id","serial");--> statement-breakpoint
CREATE UNIQUE INDEX "schedules_agent_id_idempotency_key_index" ON "schedules" USING btree ("agent_id","idempotency_key") WHERE idempotency_key is not null;--> statement-breakpoint
CREATE INDEX "schedules_active" ON "schedules" USING btree ("next_run_at") WHERE next_run_at is not null;--> statement-breakpoint
CREATE INDEX "deliveries_webhook_id_serial_index" ON "deliveries" USING btree ("webhook_id","serial");--> statement-breakpoint
CREATE INDEX "deliveries_created_at_index" ON "deliveries" USING btree ("created_at");--> statement-breakpoint
CREATE INDEX "deliveries_pending" ON "deliveries" USING btree ("due_at") WHERE due_at is not null;--> statement-breakpoint
CREATE INDEX "webhooks_owner_id_serial_index" ON "webhooks" USING btree ("owner_id","serial");