"""What the server's other sessions are doing, for the checks that ask."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.model import Unchecked
from smrt_diag.rows.values import SECOND, duration

THIS_DATABASE = "(SELECT oid FROM pg_database WHERE datname = current_database())"
GROUP = "Locks and sessions"
STATS_GRANT = "pg_read_all_stats"


class OtherSession(NamedTuple):
    """Without pg_read_all_stats, another role's session has no kind, state, wait or times."""

    pid: int
    user: str | None = None
    application: str | None = None
    database: str | None = None
    is_here: bool = False  # connected to the database that is examined
    is_client: bool = False
    is_maintenance: bool = False  # a VACUUM or an index build
    kind: str | None = None  # the backend type
    state: str | None = None
    wait_type: str | None = None
    wait: str | None = None
    began: float | None = None  # its transaction, in epoch seconds
    transaction_seconds: int | None = None
    state_seconds: int | None = None  # since the state last changed, or the statement began
    horizon_age: int | None = None  # how many transactions' old rows it keeps from vacuum

    @property
    def client(self) -> str:
        """Who connected: "billing (role app)"."""
        if self.user is None:
            return self.kind or "the server"
        role = f"role {self.user}"
        return f"{self.application} ({role})" if self.application else role

    @property
    def title(self) -> str:
        return f"process {self.pid} of {self.client}"

    @property
    def is_idle_in_transaction(self) -> bool:
        return (self.state or "").startswith("idle in transaction")

    @property
    def is_backup(self) -> bool:
        return self.application == "pg_dump"

    @property
    def doing(self) -> str | None:
        """Such as "idle in transaction for 3 minutes"."""
        if self.state is None or self.state_seconds is None:
            return self.state
        return f"{self.state} for {lasting(self.state_seconds)}"


def read_sessions(checkup: Checkup) -> list[OtherSession]:
    """Return the processes of all databases, the oldest transaction first."""
    return [OtherSession(*row) for row in checkup.session.fetch(_ACTIVITY)]


def clients_here(checkup: Checkup) -> list[OtherSession]:
    return [other for other in checkup.shared(read_sessions) if other.is_here and other.is_client]


def by_client(sessions: Iterable[OtherSession]) -> list[list[OtherSession]]:
    """Group sessions by their application and role, and keep their order."""
    groups: dict[str, list[OtherSession]] = defaultdict(list)
    for other in sessions:
        groups[other.client].append(other)
    return list(groups.values())


def unseen(check_name: str, sessions: Sequence[OtherSession]) -> Iterator[Unchecked]:
    """Say so if what some of these sessions are doing cannot be told."""
    states = [other.state for other in sessions]
    if hidden := states.count(None):
        reason = f"this role cannot see {hidden} of the sessions; grant it {STATS_GRANT}"
        yield Unchecked(check_name, reason)
    if "disabled" in states:
        yield Unchecked(check_name, "track_activities is off; turn it on")


def lasting(seconds: float) -> str:
    return duration(seconds * SECOND)


def signal_sql(function: str, pids: Sequence[int]) -> str:
    """Return the call of pg_cancel_backend or pg_terminate_backend on some processes."""
    if len(pids) == 1:
        return f"SELECT {function}({pids[0]})"
    return f"SELECT {function}(pid) FROM unnest(ARRAY{sorted(pids)}) AS pid"


# Where the backend type is hidden, a client is what has a role and a database, and does not
# replicate. No query's text is read.
_ACTIVITY = f"""
SELECT pid, usename, nullif(application_name, ''), datname,
       coalesce(datid = {THIS_DATABASE}, false),
       coalesce(backend_type = 'client backend',
                usesysid IS NOT NULL AND datid IS NOT NULL AND pid NOT IN (
                    SELECT pid FROM pg_stat_replication
                    UNION ALL SELECT pid FROM pg_stat_subscription WHERE pid IS NOT NULL)),
       pid IN (SELECT pid FROM pg_stat_progress_vacuum
               UNION ALL SELECT pid FROM pg_stat_progress_create_index),
       backend_type, state, wait_event_type, wait_event,
       extract(epoch FROM xact_start)::float8,
       floor(extract(epoch FROM clock_timestamp() - xact_start))::int8,
       floor(extract(epoch FROM clock_timestamp() - state_change))::int8,
       greatest(age(backend_xmin), age(backend_xid))
FROM pg_stat_activity
WHERE pid <> pg_backend_pid()
ORDER BY xact_start, pid
"""
