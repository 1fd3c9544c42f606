"""Indexes that a failed build has left invalid."""

import re

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.activity import THIS_DATABASE
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.relations import rows_by_relation
from smrt_diag_postgres.checks.schema_checks import INDEXES

INVALID_INDEX = Code(
    "postgres_invalid_index",
    "warning",
    "An index is invalid, as after a failed concurrent build, so no query uses it.",
    "Remove what made the build fail, then run REINDEX INDEX CONCURRENTLY.",
)


@one_finding_a_code({INVALID_INDEX: "{} indexes are invalid."})
def run(checkup: Checkup) -> Results:
    for table, (index, is_unique, is_ready) in rows_by_relation(checkup, _INVALID_INDEXES):
        finding = Finding(
            INVALID_INDEX,
            f"The index {index} on {table.sql} is invalid.",
            {"index": index, "table": table.sql, "unique": is_unique},
        )
        if table.is_partitioned:
            yield finding._replace(
                details=["Some partition has no valid index attached to it."],
                next_step="Build the index on each partition that lacks it, and run ALTER INDEX "
                f"{index} ATTACH PARTITION with each. REINDEX does not make it valid.",
            )
        elif re.search(r'_cc(new|old)\d*"?$', index):
            yield finding._replace(
                details=["A failed REINDEX CONCURRENTLY left it beside the index that it copies."],
                next_step=f"If the other is valid, run DROP INDEX CONCURRENTLY {index}.",
            )
        elif is_unique and not is_ready:
            yield finding._replace(
                details=["It does not enforce uniqueness, so the table may hold duplicates."],
                next_step="Remove the duplicate rows first, or the build fails again.",
                sql=[f"REINDEX INDEX CONCURRENTLY {index}"],
                harm=Harm.FAILING_WRITES,
            )
        else:
            yield finding._replace(sql=[f"REINDEX INDEX CONCURRENTLY {index}"])


CHECK = Check("invalid indexes", (INVALID_INDEX,), Harm.SLOWNESS, run, INDEXES)

# An index is invalid while it is being built. Any role can see who builds, and what they lock.
_INVALID_INDEXES = f"""
SELECT i.indrelid, i.indexrelid::regclass::text, i.indisunique, i.indisready
FROM pg_index i
WHERE NOT i.indisvalid AND NOT EXISTS (
    SELECT FROM pg_stat_progress_create_index p JOIN pg_locks l ON l.pid = p.pid
    WHERE p.datid = {THIS_DATABASE} AND l.relation = i.indrelid
      AND (coalesce(nullif(p.index_relid, 0), i.indexrelid) = i.indexrelid
           OR p.command = 'REINDEX CONCURRENTLY')
)
ORDER BY i.indisunique AND NOT i.indisready DESC, 2
"""
