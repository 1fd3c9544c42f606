"""Standbys and subscribers that are far behind this server, as it sees them."""

from typing import NamedTuple

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, NotApplicableError, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.model import Unchecked
from smrt_diag.system.textfiles import MIB
from smrt_diag.text.wording import byte_size
from smrt_diag_postgres.checks.activity import STATS_GRANT, lasting
from smrt_diag_postgres.checks.causes import blame, processes
from smrt_diag_postgres.checks.settings import REPLICATION_GROUP, WAL_END

REPLICA_LAG = Code(
    "postgres_replica_lag",
    "warning",
    "A replica is 64 MiB of WAL or five minutes behind, so its reads are stale.",
    "Run the doctor on the replica: its replay may be paused, blocked by a query, or too slow.",
)

LAG_BYTES = 64 * MIB
LAG_SECONDS = 300

_NAME = "replicas"


class Replica(NamedTuple):
    """Without pg_read_all_stats, only the pid and the name are known."""

    pid: int
    name: str
    state: str | None
    lag_bytes: int | None
    unreceived_bytes: int | None
    lag_seconds: int | None


def read_replicas(checkup: Checkup) -> list[Replica]:
    return [Replica(*row) for row in checkup.session.fetch(_REPLICAS)]


def run(checkup: Checkup) -> Results:
    replicas = checkup.shared(read_replicas)
    if not replicas:
        raise NotApplicableError
    for replica in replicas:
        behind = replica.lag_bytes or 0
        if behind >= LAG_BYTES or (behind and (replica.lag_seconds or 0) >= LAG_SECONDS):
            yield blame(checkup, _finding(replica), processes([replica.pid]))
    if any(replica.state is None for replica in replicas):
        yield Unchecked(_NAME, f"this role cannot see how far they are; grant it {STATS_GRANT}")


def _finding(replica: Replica) -> Finding:
    behind = replica.lag_bytes or 0
    time = f" and {lasting(replica.lag_seconds)}" if replica.lag_seconds else ""
    message = (
        f"The replica {replica.name or replica.pid} is {byte_size(behind)} of WAL{time} behind."
    )
    if 2 * (replica.unreceived_bytes or 0) > behind:
        detail = "Most of that has not reached it: look at the network, and at its disk."
    else:
        detail = "It has received most of that, but has not applied it."
    evidence = {
        "replica": replica.name,
        "pid": replica.pid,
        "state": replica.state,
        "lagBytes": behind,
        "lagSeconds": replica.lag_seconds,
    }
    return Finding(REPLICA_LAG, message, evidence, [detail])


CHECK = Check(
    _NAME, (REPLICA_LAG,), Harm.STOPPED_WORK, run, REPLICATION_GROUP, grants=(STATS_GRANT,)
)

# A client that only stores WAL, as pg_receivewal does, reports no position of replay.
_REPLICAS = f"""
SELECT pid, application_name, state,
       (wal_end - coalesce(replay_lsn, write_lsn))::int8, (wal_end - write_lsn)::int8,
       extract(epoch FROM CASE WHEN replay_lsn IS NULL THEN write_lag ELSE replay_lag END)::int8
FROM pg_stat_replication, (SELECT {WAL_END}) wal (wal_end)
WHERE state IS DISTINCT FROM 'backup'
ORDER BY application_name, pid
"""
