"""Whether the change feed can be read, has its columns, and has lost no change."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.smrt.system_tables.tables import CHANGE_GAPS, CHANGES
from smrt_diag.text.wording import count

GAPS = Code(
    "change_feed_gaps",
    "warning",
    "s-m-r-t has marked changes that it could not put into the feed, so its readers miss them.",
    "See which tables they are of with `smrt db:feed-gaps status`.",
)


def run(checkup: Checkup) -> Results:
    from smrt_diag.smrt.system_tables.changes import count_lost_changes, feed_bounds

    reader = checkup.reader
    feed_bounds(reader.table(CHANGES))  # the reader notes whatever the table lacks
    # The table is new in system schema 1.21.0, and its markers are of all tenants.
    if reader.pinned or not reader.has(CHANGE_GAPS):
        return
    if lost := reader.secondary(CHANGE_GAPS.name, lambda: count_lost_changes(reader)):
        yield Finding(GAPS, f"the change feed lacks {count(lost, 'change')}", {"count": lost})


CHECK = Check("change feed", (GAPS,), Harm.LEFTOVER, run, tables=(CHANGES.name,))
