"""SQLite's health checks. Those that read every table share one time limit: see `scan`."""

CHECKS = (
    "smrt_diag_sqlite.checks.interrupted_transaction",
    "smrt_diag_sqlite.checks.large_log",
    "smrt_diag_sqlite.checks.free_pages",
    "smrt_diag_sqlite.checks.broken_views",
    "smrt_diag_sqlite.checks.broken_triggers",
    "smrt_diag_sqlite.checks.integrity",
    "smrt_diag_sqlite.checks.foreign_keys",
    "smrt_diag_sqlite.checks.check_constraints",
    "smrt_diag_sqlite.checks.value_types",
    "smrt_diag_sqlite.checks.search_indexes",
    "smrt_diag_sqlite.checks.unindexed_keys",
)

# How the engine tells an app that a table or column is not there, as regular expressions.
MISSING_NAME_ERRORS = (
    "table {table} has no column named {column}",
    "no such column: {column}",
    "no such (?:table|view): {table}",
)
