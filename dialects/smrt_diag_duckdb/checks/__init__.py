"""DuckDB's health checks."""

CHECKS = (
    "smrt_diag_duckdb.checks.sequences",
    "smrt_diag_duckdb.checks.large_log",
)
