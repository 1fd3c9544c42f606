"""Whether the change feed can be read, and has its columns."""

from smrt_diag.diagnosis.check import Check, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.smrt.system_tables.tables import CHANGES


def run(checkup: Checkup) -> Results:
    from smrt_diag.smrt.system_tables.changes import feed_bounds

    feed_bounds(checkup.reader.table(CHANGES))  # the reader notes whatever the table lacks
    return ()


CHECK = Check("change feed", (), Harm.LEFTOVER, run, tables=(CHANGES.name,))
