"""Dispatches that fail, are stuck or have no subscriber."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.diagnosis.failures import Work, failure_findings
from smrt_diag.rows.reader import Row
from smrt_diag.smrt.checks.troubled_rows import TroubledRows, row_name
from smrt_diag.smrt.system_tables.tables import DISPATCHES

FAILING = Code(
    "dispatches_failing",
    "error",
    "Dispatches have failed with one kind of error, the last within a day.",
    "Fix the handler, then retry the dispatches that `smrt-diag dispatch-health` lists.",
)
FAILED_EARLIER = Code(
    "dispatches_failed_earlier",
    "warning",
    "Dispatches failed with one kind of error, but none within a day.",
    "Retry them if they still matter; s-m-r-t removes them after 90 days.",
)
STUCK = Code(
    "dispatches_stuck",
    "warning",
    "Dispatches have been in `processing`, untouched, for over five minutes.",
    "Check that their subscriber is alive; if it died, set them back to pending.",
)
NO_SUBSCRIBER = Code(
    "dispatches_no_subscriber",
    "warning",
    "Pending dispatches match no enabled subscription, so nothing will process them.",
    "Subscribe to their type, or enable the subscription that should take them.",
)

_WORK = Work("dispatch", FAILING, FAILED_EARLIER)


def run(checkup: Checkup) -> Results:
    from smrt_diag.diagnosis.queues.failures import read_failures
    from smrt_diag.smrt.system_tables.dispatches import survey_dispatches
    from smrt_diag.smrt.system_tables.failures import dispatch_failures

    def describe_stuck(dispatch: Row) -> str:
        return f"{row_name(dispatch, 'type')}, last touched {checkup.ago(dispatch['updatedAt'])}"

    def describe_unrouted(dispatch: Row) -> str:
        target = f" for {dispatch['targetSubscriber']}" if dispatch["targetSubscriber"] else ""
        return f"{row_name(dispatch, 'type')}{target}, sent {checkup.ago(dispatch['createdAt'])}"

    dispatches = survey_dispatches(checkup.reader).dispatches
    yield from dispatches.gaps()
    rows = TroubledRows(dispatches, "dispatch")
    yield from rows.report("stuck", STUCK, "stuck in processing", describe_stuck)
    yield from rows.report(
        "no-subscriber", NO_SUBSCRIBER, "without a subscriber", describe_unrouted
    )
    with checkup.part("failures"):
        table = checkup.reader.table(DISPATCHES)
        groups, gaps = read_failures(table, dispatch_failures(table), _WORK)
        checkup.clues.failures += groups
        yield from gaps


def conclude(checkup: Checkup) -> Results:
    return failure_findings(_WORK, checkup.clues.failures, checkup.now)


CHECK = Check(
    "dispatches",
    (FAILING, FAILED_EARLIER, STUCK, NO_SUBSCRIBER),
    Harm.STOPPED_WORK,
    run,
    tables=(DISPATCHES.name,),
    conclude=conclude,
)
