-- Differs after a restart, a failover, and a restore from a snapshot, a dump or a copy of the files.
CREATE FUNCTION database_incarnation() RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN concat_ws('/', extract(epoch FROM pg_postmaster_start_time()), pg_relation_filenode('deployment'),
    (SELECT oid FROM pg_database WHERE datname = current_database()));
END $$;
