"""PostgreSQL's health checks. They report names and counts, and never read a query's text."""

from smrt_diag_postgres.checks.schema_checks import SCHEMA_CHECKS

CHECKS = (
    "smrt_diag_postgres.checks.lock_waits",
    "smrt_diag_postgres.checks.idle_transactions",
    *SCHEMA_CHECKS,
)

# How the engine tells an app that a table or column is not there, as regular expressions.
MISSING_NAME_ERRORS = (
    "column {column}(?: of relation {table})? does not exist",
    "(?:relation|table) {table} does not exist",
)
