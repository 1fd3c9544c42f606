"""SQLite checks."""

from smrt_diag.codes import Code

SQLITE_INTEGRITY = Code(
    "sqlite_integrity",
    "error",
    "A table, one of its indexes or the file's own bookkeeping is damaged.",
    "Stop the app and copy the file. Then restore a backup, or try `REINDEX` or `.recover`.",
)
SQLITE_FOREIGN_KEY_VIOLATION = Code(
    "sqlite_foreign_key_violation",
    "error",
    "Rows refer to a parent row that does not exist.",
    "List them with `PRAGMA foreign_key_check`, and have the app set `PRAGMA foreign_keys = ON`.",
)
SQLITE_WAL_OVERSIZED = Code(
    "sqlite_wal_oversized",
    "warning",
    "The write-ahead log is far larger than checkpoints should let it become.",
    "End long read transactions, then run `PRAGMA wal_checkpoint(TRUNCATE)`.",
)
SQLITE_INTERRUPTED_TRANSACTION = Code(
    "sqlite_interrupted_transaction",
    "warning",
    "A writer died in mid-transaction, and the file is whole only together with its journal.",
    "Keep the `-journal` file. The app rolls the transaction back when it next opens the database.",
)
SQLITE_BROKEN_VIEW = Code(
    "sqlite_broken_view",
    "warning",
    "A view uses a table or column that does not exist, so every query on it fails.",
    "Restore what it needs, or recreate the view.",
)
