"""Grants that look forgotten: of one table among many, or of the schema that holds them."""

import re

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.wording import count, listed
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.relations import Relation, Relations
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
_MOST_NAMES = 20
# The privileges that mark a writer and a reader, each with its verb and those that go with it.
_USES = {"INSERT": ("write", "SELECT, INSERT, UPDATE, DELETE"), "SELECT": ("read", "SELECT")}
# Only the role that migrates needs these.
_HISTORY_TABLES = "(?i)migrat|changelog|(schema|db|alembic)_(version|history)|ar_internal_metadata"


@one_finding_a_code(
    {
        FORGOTTEN: "In {} cases, a role may use most tables of a schema but not all.",
        NO_SCHEMA_USAGE: "In {} cases, a role has grants on tables but not on their schema.",
    }
)
def run(checkup: Checkup) -> Results:
    selected = checkup.shared(Relations).selected
    reported: set[tuple[str, str]] = set()  # each a grantee, with a schema or a table
    for row in checkup.session.fetch(_GRANTS):
        schema, grantee, privilege, granted, locked_out, missing, roles = row
        is_new = (grantee, schema) not in reported
        if locked_out and is_new and any(oid in selected for oid in granted):
            reported.add((grantee, schema))
            yield Finding(
                NO_SCHEMA_USAGE,
                f"{listed(locked_out, EXAMPLES)} may use {count(len(granted), 'table')} in "
                f"{schema}, but not the schema itself.",
                {"schema": schema, "grantee": grantee, "roles": locked_out[:_MOST_NAMES]},
                next_step=f"If it should, run GRANT USAGE ON SCHEMA {schema} TO {grantee}.",
            )
        tables = [selected[oid] for oid in missing or () if oid in selected]
        tables = _likely_forgotten(tables, granted, privilege)
        if names := [table.sql for table in tables if (grantee, table.sql) not in reported]:
            reported.update((grantee, name) for name in names)
            verb, usual = _USES[privilege]
            yield Finding(
                FORGOTTEN,
                f"{listed(roles, EXAMPLES)} may {verb} {count(len(granted), 'table')} in {schema}, "
                f"but not {listed(names, EXAMPLES)}.",
                {"grantee": grantee, "roles": roles[:_MOST_NAMES], "tables": names[:_MOST_NAMES]},
                next_step=f"If it should, grant what it has on the others, such as GRANT {usual} "
                f"ON {', '.join(names[:_MOST_NAMES])} TO {grantee}. ALTER DEFAULT PRIVILEGES "
                "covers later tables.",
            )


def _likely_forgotten(
    missing: list[Relation], granted: list[int], privilege: str
) -> list[Relation]:
    """What a writer lacks among a great many stands out. Otherwise, only what came later does."""
    tables = [table for table in missing if not re.search(_HISTORY_TABLES, table.name.name)]
    if privilege == "INSERT" and 4 * len(tables) <= len(granted):
        return tables
    newest = max(granted)
    return [table for table in tables if table.oid > newest]


CHECK = Check("table grants", (FORGOTTEN, NO_SCHEMA_USAGE), Harm.BROKEN_CODE, run, ACCESS)

_LACKS_TABLE = "NOT has_any_column_privilege(a.oid, t.oid, privilege)"
# One row for each role, schema and privilege. Its members may have others besides.
_GRANTS = f"""
WITH {ACTORS}, tables AS MATERIALIZED (
    SELECT oid, relnamespace, relowner, relacl FROM pg_class
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't'
      AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
), grants AS (
    SELECT t.relnamespace AS schema, g.grantee, g.privilege_type AS privilege,
           array_agg(DISTINCT t.oid) AS granted
    FROM tables t, aclexplode(t.relacl) g
    WHERE g.grantee NOT IN (0, t.relowner) AND g.privilege_type IN {tuple(_USES)}
    GROUP BY 1, 2, 3
)
SELECT schema::regnamespace::text, {role_sql("grantee")}, privilege, granted,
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
ORDER BY 1, 2, 3
"""
