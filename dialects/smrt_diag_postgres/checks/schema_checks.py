"""The table of the checks of the schema's own objects: keys, indexes, grants and the like."""

KEYS = "Keys and partitions"
RULES = "Constraints, triggers and views"
ACCESS = "Grants and row security"
INDEXES = "Indexes and queries"

SCHEMA_CHECKS = (
    "smrt_diag_postgres.checks.sequences",
    "smrt_diag_postgres.checks.foreign_key_types",
    "smrt_diag_postgres.checks.partition_ends",
    "smrt_diag_postgres.checks.default_partitions",
    "smrt_diag_postgres.checks.replica_identities",
    "smrt_diag_postgres.checks.trigger_columns",
    "smrt_diag_postgres.checks.disabled_triggers",
    "smrt_diag_postgres.checks.unvalidated_constraints",
    "smrt_diag_postgres.checks.unfilled_views",
    "smrt_diag_postgres.checks.unlogged_tables",
    "smrt_diag_postgres.checks.extension_versions",
    "smrt_diag_postgres.checks.table_grants",
    "smrt_diag_postgres.checks.sequence_grants",
    "smrt_diag_postgres.checks.row_security",
    "smrt_diag_postgres.checks.invalid_indexes",
    "smrt_diag_postgres.checks.collation_versions",
    "smrt_diag_postgres.checks.unindexed_foreign_keys",
    "smrt_diag_postgres.checks.missing_indexes",
    "smrt_diag_postgres.checks.duplicate_indexes",
    "smrt_diag_postgres.checks.unused_indexes",
    "smrt_diag_postgres.checks.costly_statements",
)
