"""WAL that is not being archived. The command is never read, since it can hold a password."""

from typing import NamedTuple

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, NotApplicableError, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.model import Unchecked
from smrt_diag.text.wording import byte_size, count
from smrt_diag_postgres.checks.activity import lasting, read_sessions
from smrt_diag_postgres.checks.settings import REPLICATION_GROUP, read_settings

FAILING = Code(
    "postgres_archiver_failing",
    "error",
    "WAL is not being archived, so recent changes cannot be restored and pg_wal grows.",
    "Fix archive_command or archive_library; the server's log has the error. "
    "Never delete files from pg_wal.",
)
BEHIND = Code(
    "postgres_archiver_behind",
    "warning",
    "WAL has waited five minutes to be archived, or more than max_wal_size of it is waiting.",
    "See whether the archive command hangs, or is slower than WAL is written.",
)

BEHIND_SECONDS = 300

_NAME = "archiver"
_GRANT = "pg_monitor"


class _Backlog(NamedTuple):
    files: int = 0
    size: int = 0
    seconds: int = 0


def run(checkup: Checkup) -> Results:
    settings = checkup.shared(read_settings)
    if settings.archive_mode == "off" or (settings.is_standby and settings.archive_mode == "on"):
        raise NotApplicableError
    ((has_failed, archived_seconds, has_command, may_list),) = checkup.session.fetch(_ARCHIVER)
    backlog = _Backlog(*checkup.session.fetch(_BACKLOG)[0]) if may_list else _Backlog()
    evidence = {
        "waitingFiles": backlog.files if may_list else None,
        "waitingBytes": backlog.size if may_list else None,
        "lastArchivedSeconds": archived_seconds,
    }
    details = []
    if archived_seconds is not None:
        details.append(f"The last file was archived {lasting(archived_seconds)} ago.")
    waiting = f"{count(backlog.files, 'WAL file')} ({byte_size(backlog.size)})"
    # A command that the shell cannot find ends the archiver, and is not counted as a failure.
    has_died = backlog.files and checkup.session.version >= (14,) and not _is_running(checkup)
    is_failing = has_failed and (backlog.files or not may_list)  # else the count is out of date
    if is_failing or has_died or (backlog.files and not has_command):
        why = "fails" if has_command else "has no archive_command"
        kept = f", and pg_wal keeps {waiting} for it" if backlog.files else ""
        yield Finding(FAILING, f"The WAL archiver {why}{kept}.", evidence, details)
    elif backlog.files and (
        backlog.seconds >= BEHIND_SECONDS or backlog.size > settings.max_wal_bytes
    ):
        message = f"The archiver is behind by {waiting} and {lasting(backlog.seconds)}."
        yield Finding(BEHIND, message, evidence, details)
    if not may_list:
        yield Unchecked(_NAME, f"this role cannot list the waiting WAL files; grant it {_GRANT}")


def _is_running(checkup: Checkup) -> bool:
    return any(other.kind == "archiver" for other in checkup.shared(read_sessions))


CHECK = Check(_NAME, (FAILING, BEHIND), Harm.OUTAGE, run, REPLICATION_GROUP, grants=(_GRANT,))

_ARCHIVER = """
SELECT coalesce(last_failed_time > coalesce(last_archived_time, '-infinity'), false),
       extract(epoch FROM clock_timestamp() - last_archived_time)::int8,
       EXISTS (SELECT FROM pg_settings
               WHERE name IN ('archive_command', 'archive_library') AND setting <> ''),
       has_function_privilege('pg_ls_archive_statusdir()', 'EXECUTE')
           AND pg_has_role('pg_read_all_stats', 'USAGE')
FROM pg_stat_archiver
"""

_BACKLOG = """
SELECT count(*), count(*) * pg_size_bytes(current_setting('wal_segment_size')),
       coalesce(extract(epoch FROM clock_timestamp() - min(modification)), 0)::int8
FROM pg_ls_archive_statusdir() WHERE name ~ '[.]ready$'
"""
