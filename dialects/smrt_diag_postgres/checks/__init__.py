"""PostgreSQL's health checks. They report names and counts, and never a session's query."""

from smrt_diag_postgres.checks.schema_checks import SCHEMA_CHECKS

# Of two equally severe findings with one cause, that of the earlier check leads.
CHECKS = (
    "smrt_diag_postgres.checks.server",
    "smrt_diag_postgres.checks.checksums",
    "smrt_diag_postgres.checks.wraparound",
    "smrt_diag_postgres.checks.read_only",
    "smrt_diag_postgres.checks.synchronous_standbys",
    "smrt_diag_postgres.checks.lock_waits",
    "smrt_diag_postgres.checks.connections",
    "smrt_diag_postgres.checks.archiver",
    "smrt_diag_postgres.checks.slots",
    "smrt_diag_postgres.checks.replicas",
    "smrt_diag_postgres.checks.standby",
    "smrt_diag_postgres.checks.subscriptions",
    "smrt_diag_postgres.checks.durability",
    "smrt_diag_postgres.checks.prepared_transactions",
    "smrt_diag_postgres.checks.idle_transactions",
    "smrt_diag_postgres.checks.long_queries",
    "smrt_diag_postgres.checks.autovacuum",
    "smrt_diag_postgres.checks.dead_rows",
    "smrt_diag_postgres.checks.statistics",
    "smrt_diag_postgres.checks.bloat",
    *SCHEMA_CHECKS,
)

# How the engine tells an app that a table or column is not there, as regular expressions.
MISSING_NAME_ERRORS = (
    "column {column}(?: of relation {table})? does not exist",
    "(?:relation|table) {table} does not exist",
)
