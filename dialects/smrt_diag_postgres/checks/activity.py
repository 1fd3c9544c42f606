"""What other sessions are doing, and what they have left half done."""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from smrt_diag.codes import postgres as codes
from smrt_diag.dialect import EngineFinding
from smrt_diag.model import Unchecked

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession

IDLE_SECONDS = 60
_PASSING_WAIT_SECONDS = 0.25  # a busy database always has some shorter ones


class _Wait(NamedTuple):
    pid: int
    transaction: str
    table: str | None
    blockers: list[int]


def lock_waits(session: "PostgresSession") -> Iterator[EngineFinding]:
    """Report each session at the head of a queue once, with all that wait behind it."""
    earlier = {row[:2] for row in session.fetch(_WAITS)}
    if not earlier:
        return
    time.sleep(_PASSING_WAIT_SECONDS)
    waits = {row[0]: _Wait(*row) for row in session.fetch(_WAITS) if row[:2] in earlier}
    queues: dict[int, list[_Wait]] = defaultdict(list)
    for wait in waits.values():
        for blocker in _heads(wait, waits):
            queues[blocker].append(wait)
    activity = {pid: facts for pid, *facts in session.fetch(_ACTIVITY)}
    for blocker, queue in sorted(queues.items()):
        user, state, open_seconds, _ = activity.get(blocker, (None,) * 4)
        tables = sorted({wait.table for wait in queue if wait.table})
        waiting = "1 session waits" if len(queue) == 1 else f"{len(queue)} sessions wait"
        holder = f"process {blocker}" if blocker else "a prepared transaction"
        place = f" on {', '.join(tables)}" if tables else ""
        yield EngineFinding(
            codes.LOCK_WAIT,
            f"{waiting} for a lock{place} behind {holder}{f' ({state})' if state else ''}.",
            {
                "blockerPid": blocker or None,
                "blockerUser": user,
                "blockerState": state,
                "blockerTransactionSeconds": open_seconds,
                "waitingPids": sorted(wait.pid for wait in queue),
                "tables": tables,
            },
        )


def _heads(wait: _Wait, waits: dict[int, _Wait]) -> set[int]:
    """Return the sessions that hold this one up and are not waiting themselves."""
    reached, pending = set(), list(wait.blockers)
    while pending:
        if (pid := pending.pop()) not in reached:
            reached.add(pid)
            pending += waits[pid].blockers if pid in waits else ()
    return reached - waits.keys() or set(wait.blockers)  # in a deadlock all are waiting


def idle_transactions(session: "PostgresSession") -> Iterator[EngineFinding | Unchecked]:
    sessions = session.fetch(_ACTIVITY)
    for pid, user, state, open_seconds, idle_seconds in sessions:
        if state and state.startswith("idle in transaction") and idle_seconds >= IDLE_SECONDS:
            yield EngineFinding(
                codes.IDLE_TRANSACTION,
                f"Process {pid} of {user} has been idle in a transaction for {idle_seconds} s.",
                {
                    "pid": pid,
                    "user": user,
                    "idleSeconds": idle_seconds,
                    "transactionSeconds": open_seconds,
                },
            )
    states = [state for _, _, state, _, _ in sessions]
    if None in states:
        yield Unchecked(
            "idle transactions",
            f"this role cannot see {states.count(None)} of the sessions; "
            "grant it pg_read_all_stats",
        )
    if "disabled" in states:
        yield Unchecked("idle transactions", "track_activities is off; turn it on")


def invalid_indexes(session: "PostgresSession") -> Iterator[EngineFinding]:
    for index, table, unique in session.fetch(_INVALID_INDEXES):
        yield EngineFinding(
            codes.INVALID_INDEX,
            f"The index {index} on {table} is invalid.",
            {"index": index, "table": table, "unique": unique},
        )


_THIS_DATABASE = "(SELECT oid FROM pg_database WHERE datname = current_database())"

# A session that waits for a row holds a tuple lock, which tells the row's table.
_WAITS = f"""
WITH locks AS MATERIALIZED (SELECT * FROM pg_locks)
SELECT l.pid, l.virtualtransaction,
       coalesce(l.relation, (
           SELECT min(t.relation::int8)::oid FROM locks t
           WHERE t.pid = l.pid AND t.locktype = 'tuple'
       ))::regclass::text,
       pg_blocking_pids(l.pid)
FROM locks l JOIN pg_stat_activity a ON a.pid = l.pid
WHERE NOT l.granted AND a.datid = {_THIS_DATABASE}
"""

_ACTIVITY = f"""
SELECT pid, usename, state,
       extract(epoch FROM clock_timestamp() - xact_start)::int8,
       extract(epoch FROM clock_timestamp() - state_change)::int8
FROM pg_stat_activity
WHERE datid = {_THIS_DATABASE} AND usename IS NOT NULL AND pid <> pg_backend_pid()
  AND (state IS NOT NULL OR backend_type IS NULL)
ORDER BY xact_start
"""

# An index is invalid while it is being built. Any role can see who builds, and what they lock.
_INVALID_INDEXES = f"""
SELECT i.indexrelid::regclass::text, i.indrelid::regclass::text, i.indisunique
FROM pg_index i
WHERE NOT i.indisvalid AND NOT EXISTS (
    SELECT FROM pg_stat_progress_create_index p JOIN pg_locks l ON l.pid = p.pid
    WHERE p.datid = {_THIS_DATABASE} AND l.relation = i.indrelid
      AND coalesce(nullif(p.index_relid, 0), i.indexrelid) = i.indexrelid
)
ORDER BY 1
"""
