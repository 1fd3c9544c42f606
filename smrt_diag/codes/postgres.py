"""PostgreSQL's health."""

from smrt_diag.codes import Code

LOCK_WAIT = Code(
    "postgres_lock_wait",
    "warning",
    "Sessions are waiting for a lock that another session holds.",
    "Let the blocker commit or roll back, or end it with pg_terminate_backend(pid).",
)
IDLE_TRANSACTION = Code(
    "postgres_idle_transaction",
    "warning",
    "A session has left a transaction open and idle, which keeps its locks and holds up vacuum.",
    "Make the client commit or roll back, and set idle_in_transaction_session_timeout.",
)
INVALID_INDEX = Code(
    "postgres_invalid_index",
    "warning",
    "An index is invalid, as after a failed concurrent build, so no query uses it.",
    "Remove what made the build fail, then run REINDEX INDEX CONCURRENTLY.",
)
SEQUENCE_NEAR_LIMIT = Code(
    "postgres_sequence_near_limit",
    "warning",
    "A sequence has used most of the values that it, or the column that it fills, can hold.",
    "Change the column and the sequence to bigint, or raise the sequence's MAXVALUE.",
)
SEQUENCE_EXHAUSTED = Code(
    "postgres_sequence_exhausted",
    "error",
    "A sequence has no value left that it or its column can hold, so inserts fail.",
    "Change the column and the sequence to bigint, or raise the sequence's MAXVALUE.",
)
SEQUENCE_BEHIND = Code(
    "postgres_sequence_behind",
    "error",
    "A column holds values that its sequence has yet to hand out, so inserts will collide.",
    "Move the sequence past the column's highest value with setval().",
)
