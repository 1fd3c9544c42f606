"""Sessions that have left a transaction open, as one finding for each application and role."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.activity import (
    GROUP,
    STATS_GRANT,
    OtherSession,
    by_client,
    clients_here,
    lasting,
    unseen,
)
from smrt_diag_postgres.checks.causes import blame, processes
from smrt_diag_postgres.checks.holders import ending

IDLE_TRANSACTION = Code(
    "postgres_idle_transaction",
    "warning",
    "A session has left a transaction open and idle, which keeps its locks and holds up vacuum.",
    "Make the client commit or roll back, and set idle_in_transaction_session_timeout.",
)

IDLE_SECONDS = 60

_NAME = "idle transactions"


def run(checkup: Checkup) -> Results:
    sessions = clients_here(checkup)
    for group in by_client(filter(_has_idled_long, sessions)):
        culprits = [*processes(idle.pid for idle in group), ("idle", group[0].client)]
        yield blame(checkup, _finding(group), culprits)
    yield from unseen(_NAME, sessions)


def _has_idled_long(other: OtherSession) -> bool:
    is_long = (other.state_seconds or 0) >= IDLE_SECONDS
    return other.is_idle_in_transaction and is_long and not other.is_backup


def _finding(group: list[OtherSession]) -> Finding:
    longest = max(group, key=lambda idle: idle.state_seconds or 0)
    time = lasting(longest.state_seconds or 0)
    if len(group) == 1:
        message = (
            f"Process {longest.pid} of {longest.client} has been idle in a transaction for {time}."
        )
    else:
        message = (
            f"{len(group):,} sessions of {longest.client} have been idle in a transaction "
            f"for up to {time}."
        )
    evidence = {
        "pid": longest.pid,
        "pids": sorted(idle.pid for idle in group),
        "user": longest.user,
        "application": longest.application,
        "idleSeconds": longest.state_seconds,
        "transactionSeconds": longest.transaction_seconds,
    }
    remedy = ending(group)
    advice = f"{remedy.advice} Set idle_in_transaction_session_timeout for the role."
    return Finding(IDLE_TRANSACTION, message, evidence, next_step=advice, sql=remedy.sql)


CHECK = Check(_NAME, (IDLE_TRANSACTION,), Harm.SLOWNESS, run, GROUP, grants=(STATS_GRANT,))
