"""Materialized views that have never been filled."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.relations import rows_by_relation
from smrt_diag_postgres.checks.schema_checks import RULES

UNFILLED = Code(
    "postgres_view_not_filled",
    "warning",
    "A materialized view was created or restored WITH NO DATA, so every read of it fails.",
    "Refresh it. The first refresh cannot be CONCURRENTLY.",
)


@one_finding_a_code({UNFILLED: "{} materialized views have no data, so reads of them fail."})
def run(checkup: Checkup) -> Results:
    for view, _ in rows_by_relation(checkup, _UNFILLED):
        yield Finding(
            UNFILLED,
            f"The materialized view {view.sql} has no data, so every read of it fails.",
            {"view": view.sql},
            sql=[f"REFRESH MATERIALIZED VIEW {view.sql}"],
        )


CHECK = Check("unfilled views", (UNFILLED,), Harm.BROKEN_CODE, run, RULES)

# In the order of their making, so that each comes after those that it reads.
_UNFILLED = "SELECT oid FROM pg_class WHERE relkind = 'm' AND NOT relispopulated ORDER BY oid"
