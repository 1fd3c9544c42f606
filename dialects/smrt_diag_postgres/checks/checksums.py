"""Damaged pages that the server has already come across."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, NotApplicableError, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.wording import count, listed
from smrt_diag_postgres.checks.activity import lasting

CHECKSUM_FAILURE = Code(
    "postgres_checksum_failure",
    "error",
    "The server has read pages whose checksum is wrong: the data on the disk is damaged.",
    "Copy the data directory before any repair, and check the disk. The server's log names the "
    "file; restore from a backup or fail over. Afterwards, pg_stat_reset() clears the count.",
)


def run(checkup: Checkup) -> Results:
    rows = checkup.session.fetch(_FAILURES)
    if not rows:
        raise NotApplicableError  # checksums are off
    if damaged := {database: failures for database, failures, _ in rows if failures}:
        seconds = min(seconds for _, failures, seconds in rows if failures)
        message = (
            f"The server has met damaged pages: {count(sum(damaged.values()), 'checksum failure')} "
            f"in {listed(list(damaged))}, the last {lasting(seconds)} ago."
        )
        yield Finding(CHECKSUM_FAILURE, message, {"failures": damaged, "lastSeconds": seconds})


CHECK = Check("checksums", (CHECKSUM_FAILURE,), Harm.OUTAGE, run)

# All databases are on the same storage, so a failure in any of them counts.
_FAILURES = """
SELECT coalesce(datname, 'the shared catalogs'), checksum_failures,
       coalesce(extract(epoch FROM clock_timestamp() - checksum_last_failure), 0)::int8
FROM pg_stat_database WHERE checksum_failures IS NOT NULL
ORDER BY checksum_failures DESC, 1
"""
