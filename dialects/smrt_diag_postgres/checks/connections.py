"""Connections, against the limits of the server, of this database and of its roles."""

from collections.abc import Iterator
from typing import NamedTuple

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.activity import GROUP, OtherSession, by_client, read_sessions
from smrt_diag_postgres.checks.causes import Culprit, blame
from smrt_diag_postgres.checks.settings import read_settings

HIGH = Code(
    "postgres_connections_high",
    "warning",
    "80% of the connections that the server, the database or a role may have are in use.",
    "Make the largest client's pool smaller, or put a pooler in front of the server.",
)
FULL = Code(
    "postgres_connections_full",
    "error",
    "95% of the connections that the server, the database or a role may have are in use.",
    "Make the largest client close connections, or put a pooler in front of the server.",
)

_HIGH_SHARE = 0.8
_FULL_SHARE = 0.95
_SMALLEST_LIMIT = 3  # a lower one is there to keep a program from running twice


class _Limit(NamedTuple):
    owner: str | None  # a database or a role; None for the server
    most: int
    sessions: list[OtherSession]

    @property
    def name(self) -> str:
        return f"the CONNECTION LIMIT of {self.owner}" if self.owner else "max_connections"


def run(checkup: Checkup) -> Results:
    for limit in _limits(checkup):
        if limit.most < _SMALLEST_LIMIT:
            continue
        used = len(limit.sessions)
        label = f"connections of {limit.owner}" if limit.owner else "connections"
        checkup.gauges.append({"label": label, "used": used, "limit": limit.most})
        if used >= _HIGH_SHARE * limit.most:
            largest = by_client(limit.sessions)
            largest.sort(key=len, reverse=True)
            yield blame(checkup, _finding(limit, largest), _culprits(limit, largest[0]))


def _culprits(limit: _Limit, largest: list[OtherSession]) -> list[Culprit]:
    """Tie the finding to the lock queue or the idle transactions that take most connections."""
    if _most_wait(limit):
        return [("blocked", other.pid) for other in limit.sessions]
    if 2 * sum(other.is_idle_in_transaction for other in largest) > len(limit.sessions):
        return [("idle", largest[0].client)]
    return [("pool", largest[0].client)]


def _most_wait(limit: _Limit) -> bool:
    return 2 * sum(other.wait_type == "Lock" for other in limit.sessions) > len(limit.sessions)


def _limits(checkup: Checkup) -> Iterator[_Limit]:
    settings = checkup.shared(read_settings)
    clients = [other for other in checkup.shared(read_sessions) if other.is_client]
    here = [other for other in clients if other.is_here]
    ordinary = settings.max_connections - settings.reserved_connections
    yield _Limit(None, ordinary, clients)
    for role, most in checkup.session.fetch(_OWN_LIMITS):
        if role is None:
            yield _Limit(f"the database {settings.database}", most, here)
        elif any(other.user == role for other in here):
            sessions = [other for other in clients if other.user == role]
            yield _Limit(f"the role {role}", most, sessions)


def _finding(limit: _Limit, groups: list[list[OtherSession]]) -> Finding:
    used, largest = len(limit.sessions), groups[0][0].client
    message = (
        f"{used:,} connections are in use, of the {limit.most:,} that {limit.name} allows "
        f"ordinary roles. {len(groups[0]):,} belong to {largest}."
    )
    clients = [
        {
            "user": group[0].user,
            "application": group[0].application,
            "connections": len(group),
        }
        for group in groups[:EXAMPLES]
    ]
    evidence = {"limit": limit.name, "used": used, "allowed": limit.most, "clients": clients}
    details = [_usage(group) for group in groups[:EXAMPLES]]
    if _most_wait(limit):
        advice = (
            "Most of them wait for a lock. Free that queue first: a higher limit only lengthens it."
        )
    else:
        advice = (
            f"Make {largest} close the connections that it does not use, and cap its pool, "
            "or put a pooler in front of the server."
        )
    code = FULL if used >= _FULL_SHARE * limit.most else HIGH
    return Finding(code, message, evidence, details, next_step=advice)


def _usage(group: list[OtherSession]) -> str:
    idle = sum(other.state == "idle" for other in group)
    return f"{group[0].client}: {len(group):,}" + (f", of which {idle:,} idle" if idle else "")


CHECK = Check("connections", (HIGH, FULL), Harm.OUTAGE, run, GROUP)

# A role's limit does not bind a superuser.
_OWN_LIMITS = """
SELECT NULL, datconnlimit FROM pg_database WHERE datname = current_database() AND datconnlimit > 0
UNION ALL SELECT rolname, rolconnlimit FROM pg_roles WHERE rolconnlimit > 0 AND NOT rolsuper
"""
