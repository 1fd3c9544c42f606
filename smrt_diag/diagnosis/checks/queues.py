"""Job queues: backlogs, queues without a worker, and jobs that fail or are stuck."""

from collections.abc import Iterator
from importlib import import_module

from smrt_diag.diagnosis.check import Check, Harm, NotApplicableError, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.diagnosis.queues import QUEUES, KnownQueue, codes
from smrt_diag.dialect import StoredTable


def run(checkup: Checkup) -> Results:
    # Globs do not apply: a queue's tables are commonly left out of the diff, as another's schema.
    found = list(_tables(checkup))
    if not found:
        raise NotApplicableError
    from smrt_diag.diagnosis.queues.reading import examine_queue

    for known, table in found:
        with checkup.part(table.name.name):
            yield from examine_queue(checkup, import_module(known.module).QUEUE(checkup, table))


def _tables(checkup: Checkup) -> Iterator[tuple[KnownQueue, StoredTable]]:
    anywhere = checkup.session.find_in_any_schema([q.table for q in QUEUES if q.is_in_any_schema])
    for known in QUEUES:
        for table in anywhere if known.is_in_any_schema else [checkup.reader.find(known.table)]:
            if (
                table
                and table.name.name == known.table
                and set(known.columns) <= set(table.columns)
            ):
                yield known, table


def conclude(checkup: Checkup) -> Results:
    """Report the failures that no other check has explained."""
    from smrt_diag.diagnosis.failures import failure_findings

    groups = checkup.clues.failures
    for work in dict.fromkeys(group.work for group in groups):
        if work.failing.name == codes.FAILING.name:
            yield from failure_findings(work, groups, checkup.now)


CHECK = Check(
    "queues",
    (
        codes.UNSERVED,
        codes.BACKLOG,
        codes.FAILING,
        codes.RETRYING,
        codes.FAILED_EARLIER,
        codes.STUCK,
    ),
    Harm.STOPPED_WORK,
    run,
    group="jobs",
    grants=("SELECT on the queue's tables",),
    conclude=conclude,
)
