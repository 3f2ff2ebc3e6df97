CREATE TABLE "wanted_trustlines" (
	"agent_id" text NOT NULL,
	"asset" text NOT NULL,
	"tried" boolean DEFAULT false NOT NULL,
	"created_at" timestamp with time zone NOT NULL,
	CONSTRAINT "wanted_trustlines_agent_id_asset_pk" PRIMARY KEY("agent_id","asset")
);
--> statement-breakpoint
DROP INDEX "intents_housekeeping";
--> statement-breakpoint
ALTER TABLE "agents" ADD COLUMN "tags" jsonb DEFAULT '{}'::jsonb NOT NULL;
--> statement-breakpoint
ALTER TABLE "wanted_trustlines" ADD CONSTRAINT "wanted_trustlines_agent_id_agents_id_fk" FOREIGN KEY ("agent_id") REFERENCES "public"."agents"("id") ON DELETE no action ON UPDATE no action;
--> statement-breakpoint
CREATE INDEX "intents_housekeeping" ON "intents" USING btree ("agent_id","serial") WHERE intent ->> 'type' in ('withdrawal', 'close', 'recovery_signer', 'registry', 'upkeep', 'open_trustlines');
