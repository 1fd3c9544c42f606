"""Indexes that a failed build has left invalid."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.activity import THIS_DATABASE

INVALID_INDEX = Code(
    "postgres_invalid_index",
    "warning",
    "An index is invalid, as after a failed concurrent build, so no query uses it.",
    "Remove what made the build fail, then run REINDEX INDEX CONCURRENTLY.",
)


def run(checkup: Checkup) -> Results:
    for index, table, unique in checkup.session.fetch(_INVALID_INDEXES):
        evidence = {"index": index, "table": table, "unique": unique}
        yield Finding(INVALID_INDEX, f"The index {index} on {table} is invalid.", evidence)


CHECK = Check("invalid indexes", (INVALID_INDEX,), Harm.SLOWNESS, run)

# An index is invalid while it is being built. Any role can see who builds, and what they lock.
_INVALID_INDEXES = f"""
SELECT i.indexrelid::regclass::text, i.indrelid::regclass::text, i.indisunique
FROM pg_index i
WHERE NOT i.indisvalid AND NOT EXISTS (
    SELECT FROM pg_stat_progress_create_index p JOIN pg_locks l ON l.pid = p.pid
    WHERE p.datid = {THIS_DATABASE} AND l.relation = i.indrelid
      AND coalesce(nullif(p.index_relid, 0), i.indexrelid) = i.indexrelid
)
ORDER BY 1
"""
