"""PostgreSQL's health checks. They report names and counts, and never read a query's text."""

CHECKS = (
    "smrt_diag_postgres.checks.lock_waits",
    "smrt_diag_postgres.checks.idle_transactions",
    "smrt_diag_postgres.checks.invalid_indexes",
    "smrt_diag_postgres.checks.sequences",
)

# How the engine tells an app that a table or column is not there, as regular expressions.
MISSING_NAME_ERRORS = (
    "column {column}(?: of relation {table})? does not exist",
    "(?:relation|table) {table} does not exist",
)
