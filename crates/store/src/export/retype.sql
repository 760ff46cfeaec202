-- A column that a view uses cannot change its type, so such views select nulls for the moment.
DO $$
DECLARE
  place smallint;
  dependent record;
  restores text[] := ARRAY[]::text[];
  restore text;
BEGIN
  SELECT attnum INTO place FROM pg_attribute
  WHERE attrelid = '{table}'::regclass AND attname = '{column}' AND format_type(atttypid, atttypmod) <> '{sql_type}';
  IF NOT FOUND THEN RETURN; END IF;
  FOR dependent IN
    SELECT DISTINCT c.oid, 'CREATE OR REPLACE VIEW ' || c.oid::regclass::text
      || coalesce(' WITH (' || array_to_string(c.reloptions, ', ') || ')', '') || ' AS ' AS head
    FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid JOIN pg_class c ON c.oid = r.ev_class
    WHERE d.classid = 'pg_rewrite'::regclass AND d.refobjid = '{table}'::regclass AND d.refobjsubid = place
      AND c.relkind = 'v'
  LOOP
    restores := restores || (dependent.head || pg_get_viewdef(dependent.oid));
    EXECUTE dependent.head || 'SELECT ' || (
      SELECT string_agg(format('NULL::%s AS %I', format_type(atttypid, atttypmod), attname), ', ' ORDER BY attnum)
      FROM pg_attribute WHERE attrelid = dependent.oid AND attnum > 0
    ) || ' FROM {table}';
  END LOOP;
  ALTER TABLE {table} ALTER {column} TYPE {sql_type} USING NULL;
  FOREACH restore IN ARRAY restores LOOP EXECUTE restore; END LOOP;
END $$;