"""Constraints that the old rows have never been checked against."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.relations import rows_by_relation
from smrt_diag_postgres.checks.schema_checks import RULES
from smrt_diag_postgres.syntax.names import quote

NOT_VALID = Code(
    "postgres_constraint_not_valid",
    "info",
    "A constraint is NOT VALID. Old rows may break it, and an update of such a row can fail.",
    "Validate it, which scans the table but stops no writes. If that fails, mend the rows.",
)
NOT_ENFORCED = Code(
    "postgres_constraint_not_enforced",
    "info",
    "A constraint is declared NOT ENFORCED, so any row may break it.",
    "Nothing, if it is there as documentation. Otherwise declare it ENFORCED.",
)


@one_finding_a_code(
    {NOT_VALID: "{} constraints are NOT VALID.", NOT_ENFORCED: "{} constraints are NOT ENFORCED."}
)
def run(checkup: Checkup) -> Results:
    for table, (name, is_enforced) in rows_by_relation(checkup, _UNVALIDATED):
        subject = f"The constraint {quote(name)} of {table.sql}"
        evidence = {"table": table.sql, "constraint": name}
        if is_enforced:
            validation = f"ALTER TABLE {table.sql} VALIDATE CONSTRAINT {quote(name)}"
            yield Finding(NOT_VALID, f"{subject} is NOT VALID.", evidence, sql=[validation])
        else:
            yield Finding(NOT_ENFORCED, f"{subject} is NOT ENFORCED.", evidence)


CHECK = Check("unvalidated constraints", (NOT_VALID, NOT_ENFORCED), Harm.LEFTOVER, run, RULES)

# conenforced came with version 18.
_UNVALIDATED = """
SELECT conrelid, conname, coalesce((to_jsonb(k) -> 'conenforced')::bool, true)
FROM pg_constraint k WHERE NOT convalidated AND conislocal AND conparentid = 0
ORDER BY 1, 2
"""
