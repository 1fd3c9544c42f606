"""Statements and transactions that have run for minutes."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks import idle_transactions
from smrt_diag_postgres.checks.activity import (
    GROUP,
    STATS_GRANT,
    OtherSession,
    by_client,
    clients_here,
    lasting,
    signal_sql,
    unseen,
)
from smrt_diag_postgres.checks.causes import blame, processes
from smrt_diag_postgres.checks.holders import Remedy, ending

LONG_QUERY = Code(
    "postgres_long_query",
    "warning",
    "A query or a transaction has run for over five minutes, which holds up vacuum and migrations.",
    "If it is not meant to take so long, cancel it, and set statement_timeout for the role.",
)

LONG_SECONDS = 300

_NAME = "long queries"


def run(checkup: Checkup) -> Results:
    sessions = clients_here(checkup)
    for group in by_client(filter(_has_run_long, sessions)):
        yield blame(checkup, _finding(group), processes(other.pid for other in group))
    yield from unseen(_NAME, sessions)


def _has_run_long(other: OtherSession) -> bool:
    if other.transaction_seconds is None or other.transaction_seconds < LONG_SECONDS:
        return False
    if other.is_maintenance or other.is_backup:
        return False
    # The checks of locks, standbys and idle transactions say why these take long.
    if other.wait_type == "Lock" or other.wait == "SyncRep":
        return False
    return other.state == "active" or (other.state_seconds or 0) < idle_transactions.IDLE_SECONDS


def _is_one_query(other: OtherSession) -> bool:
    return other.state == "active" and (other.state_seconds or 0) >= LONG_SECONDS


def _finding(group: list[OtherSession]) -> Finding:
    oldest = group[0]
    pids = sorted(other.pid for other in group)
    if all(map(_is_one_query, group)):
        what, seconds = "query", max(other.state_seconds or 0 for other in group)
        cancel = signal_sql("pg_cancel_backend", pids)
        advice = f"If it is not meant to take so long, run {cancel}; That undoes its work."
        remedy = Remedy(advice, (cancel,))
    else:
        what, seconds, remedy = "transaction", oldest.transaction_seconds or 0, ending(group)
    if len(group) == 1:
        message = f"A {what} in {oldest.title} has been running for {lasting(seconds)}."
    else:
        message = (
            f"{len(group):,} sessions of {oldest.client} have each been running a {what} "
            f"for up to {lasting(seconds)}."
        )
    evidence = {
        "pids": pids,
        "user": oldest.user,
        "application": oldest.application,
        "seconds": seconds,
    }
    return Finding(LONG_QUERY, message, evidence, next_step=remedy.advice, sql=remedy.sql)


CHECK = Check(_NAME, (LONG_QUERY,), Harm.SLOWNESS, run, GROUP, grants=(STATS_GRANT,))
