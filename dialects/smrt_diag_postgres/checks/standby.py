"""This server as a standby: whether it gets the primary's WAL, and replays it."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, NotApplicableError, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.wording import byte_size
from smrt_diag_postgres.checks.activity import lasting
from smrt_diag_postgres.checks.replicas import LAG_BYTES, LAG_SECONDS
from smrt_diag_postgres.checks.settings import REPLICATION_GROUP, read_settings

STANDBY = Code(
    "postgres_standby",
    "info",
    "The server is a standby, so it refuses writes and keeps no counts of dead rows.",
    "If the app must write here, point it at the primary. Run the doctor there too.",
)
STALE = Code(
    "postgres_standby_stale",
    "warning",
    "This standby's replay is paused or far behind, or it gets no WAL, so its reads are stale.",
    "Resume replay, end the queries that it waits for, or restore the link to the primary.",
)


def run(checkup: Checkup) -> Results:
    if not checkup.shared(read_settings).is_standby:
        raise NotApplicableError
    ((is_paused, has_source, behind, seconds, delay),) = checkup.session.fetch(_RECOVERY)
    evidence = {
        "paused": is_paused,
        "receiving": has_source,
        "lagBytes": behind,
        "lastReplayedSeconds": seconds,
    }
    details = []
    if seconds is not None:
        details.append(f"The last transaction that it replayed ended {lasting(seconds)} ago.")
    # The time alone says nothing: the primary may be idle, or the delay may be on purpose.
    is_overdue = behind > 0 and (seconds or 0) >= delay + LAG_SECONDS
    if is_paused:
        message = f"Replay is paused on this standby, with {byte_size(behind)} of WAL to apply."
        advice = (
            "Run SELECT pg_wal_replay_resume(); unless it was paused to rescue data. "
            "If it paused at a recovery target, that ends the recovery."
        )
    elif not has_source:
        message = "This standby is not connected to a primary, so it gets no changes."
        advice = "Check primary_conninfo and the primary's slot; the standby's log has the error."
    elif behind >= LAG_BYTES and (is_overdue or not delay):
        message = f"This standby has {byte_size(behind)} of WAL that it has not applied."
        advice = "See whether replay waits for a query here (max_standby_streaming_delay)."
    else:
        yield Finding(STANDBY, "This server is a standby, and refuses writes.", evidence, details)
        return
    yield Finding(STALE, message, evidence, details, next_step=advice)


CHECK = Check("standby", (STANDBY, STALE), Harm.STOPPED_WORK, run, REPLICATION_GROUP)

_RECOVERY = """
SELECT pg_is_wal_replay_paused(),
       EXISTS (SELECT FROM pg_stat_wal_receiver WHERE coalesce(status, 'streaming') = 'streaming')
           OR current_setting('restore_command') <> '',
       greatest(pg_last_wal_receive_lsn() - pg_last_wal_replay_lsn(), 0)::int8,
       extract(epoch FROM clock_timestamp() - pg_last_xact_replay_timestamp())::int8,
       (SELECT setting::int8 / 1000 FROM pg_settings WHERE name = 'recovery_min_apply_delay')
"""
