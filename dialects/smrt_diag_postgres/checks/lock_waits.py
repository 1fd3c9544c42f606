"""Sessions that wait for a lock, by the session at the head of their queue."""

import time
from collections import defaultdict
from typing import NamedTuple

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.wording import counted
from smrt_diag_postgres.checks.activity import THIS_DATABASE, OtherSession, read_sessions

LOCK_WAIT = Code(
    "postgres_lock_wait",
    "warning",
    "Sessions are waiting for a lock that another session holds.",
    "Let the blocker commit or roll back, or end it with pg_terminate_backend(pid).",
)

_PASSING_WAIT_SECONDS = 0.25  # a busy database always has some shorter ones


class _Wait(NamedTuple):
    pid: int
    transaction: str
    table: str | None
    blockers: list[int]  # 0 stands for a prepared transaction


def run(checkup: Checkup) -> Results:
    waits = _lasting_waits(checkup)
    if not waits:
        return
    queues: dict[int, list[_Wait]] = defaultdict(list)
    for wait in waits.values():
        for pid in _heads(wait, waits):
            queues[pid].append(wait)
    sessions = {other.pid: other for other in read_sessions(checkup.session)}
    for pid, queue in sorted(queues.items()):
        yield _finding(sessions.get(pid, OtherSession(pid)), queue)


def _lasting_waits(checkup: Checkup) -> dict[int, _Wait]:
    """Look twice, and return by pid the transactions that were waiting both times."""
    earlier = {(pid, transaction) for pid, transaction, *_ in checkup.session.fetch(_WAITS)}
    if not earlier:
        return {}
    time.sleep(_PASSING_WAIT_SECONDS)
    waits = [_Wait(*row) for row in checkup.session.fetch(_WAITS)]
    return {wait.pid: wait for wait in waits if (wait.pid, wait.transaction) in earlier}


def _heads(wait: _Wait, waits: dict[int, _Wait]) -> set[int]:
    """Return the sessions that hold this one up and are not waiting themselves."""
    reached: set[int] = set()
    pending = list(wait.blockers)
    while pending:
        pid = pending.pop()
        if pid not in reached and pid in waits:
            pending += waits[pid].blockers
        reached.add(pid)
    heads = reached - waits.keys()
    return heads or set(wait.blockers)  # in a deadlock all are waiting


def _finding(blocker: OtherSession, queue: list[_Wait]) -> Finding:
    tables = sorted({wait.table for wait in queue if wait.table})
    waiting = counted(len(queue), "session", "waits", "wait")
    place = f" on {', '.join(tables)}" if tables else ""
    holder = f"process {blocker.pid}" if blocker.pid else "a prepared transaction"
    state = f" ({blocker.state})" if blocker.state else ""
    evidence = {
        "blockerPid": blocker.pid or None,
        "blockerUser": blocker.user,
        "blockerState": blocker.state,
        "blockerTransactionSeconds": blocker.transaction_seconds,
        "waitingPids": sorted(wait.pid for wait in queue),
        "tables": tables,
    }
    return Finding(LOCK_WAIT, f"{waiting} for a lock{place} behind {holder}{state}.", evidence)


CHECK = Check("lock waits", (LOCK_WAIT,), Harm.OUTAGE, run)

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
WHERE NOT l.granted AND a.datid = {THIS_DATABASE}
"""
