"""Roles that may insert into a table, but may not use the sequence of its default."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.wording import listed
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.relations import rows_by_relation
from smrt_diag_postgres.checks.roles import ACTORS, actors_of, role_sql
from smrt_diag_postgres.checks.schema_checks import ACCESS

NO_USAGE = Code(
    "postgres_sequence_not_granted",
    "warning",
    "A role may insert into a table but not use its sequence, so inserts that leave the key to "
    "its default fail.",
    "Unless the role always gives the key itself, grant it USAGE on the sequence.",
)


@one_finding_a_code({NO_USAGE: "{} grants of INSERT lack the grant of the table's sequence."})
def run(checkup: Checkup) -> Results:
    for table, (sequence, grantee, roles) in rows_by_relation(checkup, _LACKING):
        if roles:
            yield Finding(
                NO_USAGE,
                f"{listed(roles, EXAMPLES)} may insert into {table.sql} but not use {sequence}, "
                "so inserts that need the default fail.",
                {"table": table.sql, "sequence": sequence, "grantee": grantee, "roles": roles[:20]},
                next_step="Unless the role always gives the key itself, run "
                f"GRANT USAGE ON SEQUENCE {sequence} TO {grantee}.",
            )


CHECK = Check("sequence grants", (NO_USAGE,), Harm.FAILING_WRITES, run, ACCESS)

# An identity column needs no grant, and has no row in pg_attrdef.
_LACKING = f"""
WITH {ACTORS}, lacking AS MATERIALIZED (
    SELECT DISTINCT c.oid AS relation, s.seqrelid AS sequence, g.grantee
    FROM pg_depend d
    JOIN pg_sequence s ON s.seqrelid = d.refobjid
    JOIN pg_attrdef f ON f.oid = d.objid
    JOIN pg_class c ON c.oid = f.adrelid AND NOT c.relispartition
    CROSS JOIN LATERAL (
        SELECT coalesce(c.relacl, acldefault('r', c.relowner))
        UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = c.oid AND attacl IS NOT NULL
    ) lists (acl)
    CROSS JOIN aclexplode(lists.acl) g
    WHERE d.classid = 'pg_attrdef'::regclass AND d.refclassid = 'pg_class'::regclass
      AND g.privilege_type = 'INSERT'
      AND NOT has_sequence_privilege(g.grantee, s.seqrelid, 'USAGE, UPDATE')
)
SELECT relation, sequence::regclass::text, {role_sql("grantee")},
       {actors_of("grantee", "NOT has_sequence_privilege(a.oid, sequence, 'USAGE, UPDATE')")}
FROM lacking ORDER BY 2, 3
"""
