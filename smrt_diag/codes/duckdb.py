"""DuckDB."""

from smrt_diag.codes import Code

SEQUENCE_BEHIND = Code(
    "duckdb_sequence_behind",
    "error",
    "A sequence will hand out values that its key column already holds, so inserts will fail.",
    "Move the sequence past the column's highest value, or give the column a new one that starts "
    "there.",
)
SEQUENCE_NEAR_LIMIT = Code(
    "duckdb_sequence_near_limit",
    "warning",
    "A sequence has used nine tenths of what it, or the column that it fills, can hold.",
    "Widen the column, or give it a sequence with a higher limit, before inserts fail.",
)
LARGE_LOG = Code(
    "duckdb_large_wal",
    "warning",
    "The write-ahead log has outgrown the size at which DuckDB checkpoints. Every open replays it.",
    "End the app's long transactions, then run CHECKPOINT.",
)
