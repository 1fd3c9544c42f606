"""Default partitions that take the rows which were meant for others."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.partition_bounds import Layout, read_layouts
from smrt_diag_postgres.checks.relations import Relations
from smrt_diag_postgres.checks.schema_checks import KEYS

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession

_NEXT_STEP = (
    "In one transaction, detach the default partition, create the missing ones, move its rows "
    "into them and attach it again. That locks the table. Then mend the job that makes partitions."
)
FILLING = Code(
    "postgres_default_partition_filling",
    "warning",
    "A table's partitions have ended, so new rows go to the default one. No partition can be "
    "created for a range that has rows there.",
    _NEXT_STEP,
)
HAS_ROWS = Code(
    "postgres_default_partition_has_rows",
    "info",
    "A default partition holds many rows. Creating a partition scans them, and fails if any "
    "belong in it.",
    f"Nothing, if they are meant to be there. {_NEXT_STEP}",
)

_MANY_ROWS = 1000
_MANY_ROWS_OF_A_LIST = 10_000


@one_finding_a_code(
    {
        FILLING: "{} default partitions take all their tables' new rows.",
        HAS_ROWS: "{} default partitions hold many rows.",
    }
)
def run(checkup: "Checkup[PostgresSession]") -> Results:
    relations = checkup.shared(Relations)
    layouts = checkup.shared(read_layouts)
    for layout in layouts:
        if not layout.default:
            continue
        rows = relations.usage(layout.default).rows
        if rows < (_MANY_ROWS if layout.is_by_range else _MANY_ROWS_OF_A_LIST):
            continue
        table, default = layout.table.sql, layout.default.sql
        evidence = {"table": table, "partition": default, "rows": rows}
        message = f"{default}, the default partition of {table}, holds about {rows:,} rows"
        if _has_ended(layout) and not layout.table.parent:
            yield Finding(FILLING, f"{message}, and no other takes new ones.", evidence)
        else:
            yield Finding(HAS_ROWS, f"{message}.", evidence)


def _has_ended(layout: Layout) -> bool:
    if layout.position is None:
        return False
    last = layout.covered_until()
    return last is not None and last.end <= layout.position


CHECK = Check("default partitions", (FILLING, HAS_ROWS), Harm.SLOWNESS, run, KEYS)
