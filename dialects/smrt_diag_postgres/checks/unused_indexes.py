"""Large indexes that no query has used, on tables that are read."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.activity import THIS_DATABASE
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.duplicate_indexes import read_duplicates
from smrt_diag_postgres.checks.index_reader import read_foreign_keys, read_indexes
from smrt_diag_postgres.checks.relations import PAGES_A_MEGABYTE, Relations
from smrt_diag_postgres.checks.schema_checks import INDEXES

UNUSED = Code(
    "postgres_index_unused",
    "info",
    "A large index has had no scan on this server, while its table has had many.",
    "Each standby counts its own scans, and a monthly job may need it. If none does, drop it in a "
    "migration.",
)

_FEWEST_PAGES = 10 * PAGES_A_MEGABYTE
_FEWEST_TABLE_SCANS = 1000


@one_finding_a_code({UNUSED: "{} large indexes have not been used."})
def run(checkup: Checkup) -> Results:
    relations, duplicates = checkup.shared(Relations), checkup.shared(read_duplicates)
    # Of two indexes that do one job, the planner takes one. They are a finding already.
    paired = {*duplicates, *duplicates.values()}
    referring = {
        (key.table.oid, column)
        for key in checkup.shared(read_foreign_keys)
        for column in key.columns
    }
    unused = {}
    for table, indexes in checkup.shared(read_indexes).items():
        scans = relations.usage(relations[table]).full_scans + sum(i.scans for i in indexes)
        for index in indexes:
            has_a_duty = index.uniqueness or index.is_needed or index.parent
            if has_a_duty or index in paired or (table, index.keys[0].column) in referring:
                continue
            if not index.scans and index.pages >= _FEWEST_PAGES and scans >= _FEWEST_TABLE_SCANS:
                unused[index] = scans
    if not unused:
        return
    ((reset,),) = checkup.session.fetch(_LAST_RESET)
    period = "since counting began"
    if reset is not None:
        period = f"since the counters were reset {checkup.ago(float(reset))}"
    for index in sorted(unused, key=lambda index: -index.pages):
        yield Finding(
            UNUSED,
            f"The index {index.sql} ({index.size}) has had no scan {period}, while its table has "
            f"had {unused[index]:,}.",
            {"index": index.sql, "table": index.table.sql, "tableScans": unused[index]},
        )


CHECK = Check("unused indexes", (UNUSED,), Harm.SLOWNESS, run, INDEXES)

_LAST_RESET = f"SELECT 1000 * extract(epoch FROM pg_stat_get_db_stat_reset_time({THIS_DATABASE}))"
