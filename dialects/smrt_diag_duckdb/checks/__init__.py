"""DuckDB's health checks."""

CHECKS = (
    "smrt_diag_duckdb.checks.sequences",
    "smrt_diag_duckdb.checks.large_log",
    "smrt_diag_duckdb.checks.free_blocks",
    "smrt_diag_duckdb.checks.broken_definitions",
    "smrt_diag_duckdb.checks.damaged_blocks",
)

# How the engine tells an app that a table or column is not there, as regular expressions.
MISSING_NAME_ERRORS = (
    "table {table} does not have a column with name {column}",
    "does not have a column named {column}",
    "referenced (?:update )?column {column} not found",
    "table with name {table} does not exist",
)
