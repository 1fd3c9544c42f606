"""Grants that look forgotten: of one table among many, or of the schema that holds them."""

import re

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.migrations.records import HISTORY_TABLE_NAMES
from smrt_diag.text.wording import count, listed
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.relations import Relations
from smrt_diag_postgres.checks.roles import ACTORS, actors_of, role_sql
from smrt_diag_postgres.checks.schema_checks import ACCESS

FORGOTTEN = Code(
    "postgres_table_not_granted",
    "info",
    "A role may use most tables of a schema, but not some. GRANT ON ALL TABLES does not reach "
    "those made later.",
    "If the role should use them, grant them, and use ALTER DEFAULT PRIVILEGES for later ones.",
)
NO_SCHEMA_USAGE = Code(
    "postgres_schema_not_granted",
    "info",
    "A role has grants on tables but no USAGE on their schema, so it cannot name them.",
    "If the role should use them, grant it USAGE on the schema.",
)

_FEWEST_TABLES = 3
_USUAL_PRIVILEGES = ("SELECT", "INSERT", "UPDATE", "DELETE")


@one_finding_a_code(
    {
        FORGOTTEN: "In {} cases, a role may use most tables of a schema but not all.",
        NO_SCHEMA_USAGE: "In {} cases, a role has grants on tables but not on their schema.",
    }
)
def run(checkup: Checkup) -> Results:
    selected = checkup.shared(Relations).selected
    for row in checkup.session.fetch(_GRANTS):
        schema, grantee, granted, privileges, locked_out, missing, roles = row
        if locked_out and any(oid in selected for oid in granted):
            yield Finding(
                NO_SCHEMA_USAGE,
                f"{listed(locked_out, EXAMPLES)} may use {count(len(granted), 'table')} in "
                f"{schema}, but not the schema itself.",
                {"schema": schema, "grantee": grantee, "roles": locked_out[:20]},
                next_step=f"If it should, run GRANT USAGE ON SCHEMA {schema} TO {grantee}.",
            )
        tables = [
            selected[oid]
            for oid in missing or ()
            if oid in selected
            and not re.search(HISTORY_TABLE_NAMES, selected[oid].name.name.lower())
        ]
        # What a writer lacks among a great many stands out. Otherwise, only what came later does.
        if "INSERT" not in privileges or 4 * len(tables) > len(granted):
            tables = [table for table in tables if table.oid > max(granted)]
        if tables:
            names = [table.sql for table in tables]
            usual = ", ".join(name for name in _USUAL_PRIVILEGES if name in privileges)
            yield Finding(
                FORGOTTEN,
                f"{listed(roles, EXAMPLES)} may use {count(len(granted), 'table')} in {schema}, "
                f"but not {listed(names, EXAMPLES)}.",
                {"grantee": grantee, "roles": roles[:20], "tables": names[:20]},
                next_step=f"If it should, run GRANT {usual} ON {', '.join(names[:20])} TO "
                f"{grantee}, and use ALTER DEFAULT PRIVILEGES for later tables.",
            )


CHECK = Check("table grants", (FORGOTTEN, NO_SCHEMA_USAGE), Harm.BROKEN_CODE, run, ACCESS)

_LACKS_TABLE = "NOT has_any_column_privilege(a.oid, t.oid, 'SELECT, INSERT, UPDATE')"
# One row for each role and schema in which it has grants. Its members may have others besides.
_GRANTS = f"""
WITH {ACTORS}, tables AS MATERIALIZED (
    SELECT oid, relnamespace, relowner, relacl FROM pg_class
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't'
      AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
), grants AS (
    SELECT t.relnamespace AS schema, g.grantee, array_agg(DISTINCT t.oid) AS granted,
           array_agg(DISTINCT g.privilege_type) AS privileges
    FROM tables t, aclexplode(t.relacl) g
    WHERE g.grantee NOT IN (0, t.relowner) AND g.privilege_type IN {_USUAL_PRIVILEGES}
    GROUP BY 1, 2
)
SELECT schema::regnamespace::text, {role_sql("grantee")}, granted, privileges,
       {actors_of("grantee", "NOT has_schema_privilege(a.oid, schema, 'USAGE')")},
       missing.tables, missing.roles
FROM grants JOIN (
    SELECT relnamespace AS schema, array_agg(oid) AS every FROM tables GROUP BY 1
) schemas USING (schema)
CROSS JOIN LATERAL (
    SELECT array_agg(DISTINCT t.oid) AS tables, array_agg(DISTINCT role) AS roles
    FROM (SELECT unnest(every) EXCEPT SELECT unnest(granted)) t (oid),
         unnest({actors_of("grantee", _LACKS_TABLE)}) role
    WHERE cardinality(granted) >= {_FEWEST_TABLES} AND 2 * cardinality(granted) > cardinality(every)
) missing
ORDER BY 1, 2
"""
