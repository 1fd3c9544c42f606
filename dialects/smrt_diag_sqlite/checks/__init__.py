"""SQLite's health checks. Those that read every table share one time limit: see `scan`."""

CHECKS = (
    "smrt_diag_sqlite.checks.interrupted_transaction",
    "smrt_diag_sqlite.checks.large_log",
    "smrt_diag_sqlite.checks.broken_views",
    "smrt_diag_sqlite.checks.integrity",
    "smrt_diag_sqlite.checks.foreign_keys",
)
