"""The one GRANT that would let this login run the checks that it could not."""

from smrt_diag.diagnosis.check import Check
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.activity import STATS_GRANT
from smrt_diag_postgres.checks.tables import DATA_GRANT

_MONITOR = "pg_monitor"


def missing_grant(checkup: Checkup) -> str | None:
    """Return the statement, or None if no built-in role that the login lacks would help."""
    wanted = {
        role
        for outcome in checkup.outcomes
        if any(not gap.get("isHiddenByRowSecurity") for gap in outcome.gaps)
        for role in _roles_for(outcome.check)
    }
    if not wanted:
        return None
    ((login, lacking),) = checkup.session.fetch(_LACKING, (sorted(wanted),))
    return f"GRANT {', '.join(lacking)} TO {login}" if lacking else None


def _roles_for(check: Check) -> set[str]:
    roles = {_MONITOR if grant in (_MONITOR, STATS_GRANT) else DATA_GRANT for grant in check.grants}
    return roles | {DATA_GRANT} if check.tables else roles


# PostgreSQL 13 has no pg_read_all_data.
_LACKING = """
SELECT quote_ident(current_user), ARRAY(
    SELECT rolname::text FROM pg_roles
    WHERE rolname = ANY (%s::name[]) AND NOT pg_has_role(oid, 'USAGE') ORDER BY 1)
"""
