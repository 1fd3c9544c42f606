"""SQLite's health checks. Those that read every table share one time limit: see `scan`."""

CHECKS = (
    "smrt_diag_sqlite.checks.interrupted_transaction",
    "smrt_diag_sqlite.checks.large_log",
    "smrt_diag_sqlite.checks.broken_views",
    "smrt_diag_sqlite.checks.integrity",
    "smrt_diag_sqlite.checks.foreign_keys",
)


def run_checks(session):  # type: ignore[no-untyped-def]
    """Only `SqliteSession.run_checks` calls this, and both are about to go."""
    from smrt_diag.connection.context import Context
    from smrt_diag.diagnosis.checkup import Checkup
    from smrt_diag.diagnosis.table import dialect_checks

    checkup = Checkup(Context(), session)
    checkup.run(dialect_checks(session.dialect))
    return iter(checkup.ranked())
