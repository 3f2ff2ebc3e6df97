CREATE FUNCTION purser_now() RETURNS timestamptz LANGUAGE sql STABLE
  RETURN date_trunc('milliseconds', statement_timestamp());
--> statement-breakpoint
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION '% on % is refused: %', TG_OP, TG_TABLE_NAME, TG_ARGV[0];
END $$;
--> statement-breakpoint
CREATE TRIGGER activity_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON activity
  FOR EACH STATEMENT EXECUTE FUNCTION refuse_change('the activity log is append-only');
--> statement-breakpoint
CREATE TRIGGER policies_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON policies
  FOR EACH STATEMENT EXECUTE FUNCTION refuse_change('a policy is replaced by a new version');
--> statement-breakpoint
CREATE TRIGGER agents_address_written_once BEFORE UPDATE OF address ON agents
  FOR EACH ROW WHEN (OLD.address IS NOT NULL AND NEW.address IS DISTINCT FROM OLD.address)
  EXECUTE FUNCTION refuse_change('an address is written once');
--> statement-breakpoint
INSERT INTO deployment DEFAULT VALUES;
