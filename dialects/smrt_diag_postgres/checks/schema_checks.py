"""The table of the checks of the schema's own objects: keys, indexes, grants and the like."""

SCHEMA_CHECKS = (
    "smrt_diag_postgres.checks.invalid_indexes",
    "smrt_diag_postgres.checks.sequences",
)
