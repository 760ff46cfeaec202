-- A column that a view uses cannot change its type, so such views select nulls for the moment.
DO $$
DECLARE
  place smallint;
  dependent record;
  views regclass[] := ARRAY[]::regclass[];
  restores text[] := ARRAY[]::text[];
  steps text[];
  step text;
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
    views := views || dependent.oid::regclass;
    restores := restores || (dependent.head || pg_get_viewdef(dependent.oid));
    EXECUTE dependent.head || 'SELECT ' || (
      SELECT string_agg(format('NULL::%s AS %I', format_type(atttypid, atttypmod), attname), ', ' ORDER BY attnum)
      FROM pg_attribute WHERE attrelid = dependent.oid AND attnum > 0
    ) || ' FROM {table}';
  END LOOP;
  ALTER TABLE {table} ALTER {column} TYPE {sql_type} USING NULL;
  FOR n IN 1..cardinality(views) LOOP
    BEGIN
      EXECUTE restores[n];
    EXCEPTION WHEN invalid_table_definition THEN
      -- A view that shows the column itself has to be made anew, which would lose its triggers.
      SELECT oid, oid::regclass::text AS name, relowner, relacl, relhastriggers INTO dependent
      FROM pg_class WHERE oid = views[n];
      IF dependent.relhastriggers THEN RAISE; END IF;
      steps := format('ALTER VIEW %s OWNER TO %s', dependent.name, dependent.relowner::regrole) || ARRAY(
        SELECT format('GRANT %s %s ON %s TO %s %s', privilege_type, part, dependent.name,
          coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'), CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
        FROM (
          SELECT '', dependent.relacl
          UNION ALL SELECT format('(%I)', attname), attacl FROM pg_attribute WHERE attrelid = dependent.oid
        ) parts (part, acl), aclexplode(acl)
      );
      EXECUTE 'DROP VIEW ' || dependent.name;
      EXECUTE restores[n];
      -- Default privileges must not open it to anyone who had none.
      steps := ARRAY(
        SELECT format('REVOKE ALL ON %s FROM %s', dependent.name, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
        FROM pg_class, aclexplode(relacl) WHERE oid = dependent.name::regclass AND grantee <> relowner
      ) || steps;
      FOREACH step IN ARRAY steps LOOP EXECUTE step; END LOOP;
    END;
  END LOOP;
END $$;