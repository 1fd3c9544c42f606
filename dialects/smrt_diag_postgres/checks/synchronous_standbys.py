"""Commits that hang because the standbys that must confirm them do not."""

import re

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, NotApplicableError, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.wording import counted, listed
from smrt_diag_postgres.checks.activity import STATS_GRANT, read_sessions, unseen
from smrt_diag_postgres.checks.causes import Culprit, blame, processes
from smrt_diag_postgres.checks.replicas import read_replicas
from smrt_diag_postgres.checks.settings import REPLICATION_GROUP, read_settings
from smrt_diag_postgres.syntax.names import split_list, unquote

COMMITS_HANG = Code(
    "postgres_commits_hang",
    "error",
    "Commits wait for a synchronous standby that is not connected, or does not confirm them.",
    "Bring the standby back. Emptying synchronous_standby_names lets commits through, "
    "but a failover can then lose them.",
)
STANDBY_MISSING = Code(
    "postgres_synchronous_standby_missing",
    "info",
    "A synchronous standby is not connected, but by default commits do not wait for one.",
    "Bring the standby back before a session turns synchronous_commit on.",
)

HANGING_SECONDS = 5

_NAME = "synchronous standbys"
_COUNTED_LIST = re.compile(r"\s*(?:first|any)?\s*(\d+)\s*\((.*)\)\s*", re.IGNORECASE | re.DOTALL)


def run(checkup: Checkup) -> Results:
    settings = checkup.shared(read_settings)
    if settings.is_standby or not settings.synchronous_standby_names.strip():
        raise NotApplicableError
    needed, names = _parse(settings.synchronous_standby_names)
    folded = {name.lower() for name in names}  # the server ignores case, also within quotes
    connected = [
        replica
        for replica in checkup.shared(read_replicas)
        if replica.state in ("streaming", None) and folded & {"*", replica.name.lower()}
    ]
    clients = [other for other in checkup.shared(read_sessions) if other.is_client]
    waiting = [other for other in clients if other.wait == "SyncRep"]
    culprits: list[Culprit] = processes(other.pid for other in waiting)
    if len(connected) < needed:
        present = {replica.name.lower() for replica in connected}
        absent = [name for name in names if name.lower() not in present and name != "*"]
        message = f"Commits need {needed} of the synchronous standbys, and have {len(connected)}."
        if absent:
            message += f" Not connected: {listed(absent)}."
        culprits += [("slot", name) for name in absent]
        do_hang = bool(waiting) or settings.synchronous_commit not in ("local", "off")
    elif any((other.state_seconds or 0) >= HANGING_SECONDS for other in waiting) and (
        late := [r for r in connected if r.lag_bytes]
    ):
        message = f"Commits wait for the synchronous standby {listed([r.name for r in late])}."
        culprits += processes(replica.pid for replica in late)
        do_hang = True
    else:
        yield from unseen(_NAME, clients)
        return
    evidence = {
        "standbys": names,
        "needed": needed,
        "connected": [replica.name for replica in connected],
        "waitingPids": sorted(other.pid for other in waiting),
    }
    details = [f"{counted(len(waiting), 'commit', 'is', 'are')} waiting now."] if waiting else []
    code = COMMITS_HANG if do_hang else STANDBY_MISSING
    yield blame(checkup, Finding(code, message, evidence, details), culprits)
    yield from unseen(_NAME, clients)


def _parse(setting: str) -> tuple[int, list[str]]:
    """Return how many standbys must confirm a commit, and their names."""
    found = _COUNTED_LIST.fullmatch(setting)
    needed, names = (int(found[1]), found[2]) if found else (1, setting)
    return needed, [unquote(name) for name in split_list(names)]


CHECK = Check(
    _NAME,
    (COMMITS_HANG, STANDBY_MISSING),
    Harm.OUTAGE,
    run,
    REPLICATION_GROUP,
    grants=(STATS_GRANT,),
)
