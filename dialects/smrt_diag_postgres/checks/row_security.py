"""Row security that is set up by half."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.relations import rows_by_relation
from smrt_diag_postgres.checks.schema_checks import ACCESS
from smrt_diag_postgres.syntax.names import quote_all

POLICY_IGNORED = Code(
    "postgres_policy_without_row_security",
    "warning",
    "A table has policies but row security is off, so every role with a grant sees all rows.",
    "Check that the policies let the app do its work, then enable row security on the table.",
)
NO_POLICY = Code(
    "postgres_row_security_without_policy",
    "info",
    "Row security is on and no policy permits anything, so ordinary roles see an empty table.",
    "Nothing, if only the owner and roles with BYPASSRLS use it. Otherwise create a policy.",
)


@one_finding_a_code(
    {
        POLICY_IGNORED: "{} tables have policies, but row security is off.",
        NO_POLICY: "{} tables have row security on, and no policy that permits anything.",
    }
)
def run(checkup: Checkup) -> Results:
    for table, (is_on, policies) in rows_by_relation(checkup, _HALF_DONE):
        if is_on:
            message = f"{table.sql} has row security on, and no policy that permits anything."
            yield Finding(NO_POLICY, message, {"table": table.sql})
        else:
            yield Finding(
                POLICY_IGNORED,
                f"Row security is off on {table.sql}, so its policies do nothing: "
                f"{quote_all(policies)}.",
                {"table": table.sql, "policies": policies},
                next_step="Check that the policies let the app do its work, then run "
                f"ALTER TABLE {table.sql} ENABLE ROW LEVEL SECURITY.",
            )


CHECK = Check("row security", (POLICY_IGNORED, NO_POLICY), Harm.BROKEN_CODE, run, ACCESS)

# A partition is often closed off like this, so that it is read only through its table. Tables on
# which some role has a grant come first.
_HALF_DONE = """
SELECT c.oid, c.relrowsecurity, p.names
FROM pg_class c LEFT JOIN (
    SELECT polrelid, array_agg(polname::text ORDER BY polname) AS names,
           bool_or(polpermissive) AS permits
    FROM pg_policy GROUP BY polrelid
) p ON p.polrelid = c.oid
WHERE CASE WHEN c.relrowsecurity THEN p.permits IS NOT TRUE AND NOT c.relispartition
           ELSE p.names IS NOT NULL END
ORDER BY c.relacl IS NULL, c.relname
"""
