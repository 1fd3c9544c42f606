"""Agent schedules that do not fire, or that fail."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.rows.reader import Row
from smrt_diag.rows.values import first_line
from smrt_diag.smrt.checks.troubled_rows import TroubledRows, row_name
from smrt_diag.smrt.system_tables.tables import SCHEDULES
from smrt_diag.text.wording import count

INVALID = Code(
    "schedule_invalid",
    "error",
    "A schedule has a cron expression or time zone that gives no next run.",
    "Give it a cron expression of five numeric fields and an IANA zone, then enable it again.",
)
ERRORED = Code(
    "schedule_errored",
    "error",
    "The runner put a schedule in status `error`, and no longer fires it.",
    "Fix the cause in its error, then enable it again.",
)
NEVER_FIRING = Code(
    "schedule_never_firing",
    "error",
    "A schedule is enabled and active but has no next run, so it never fires.",
    "Save or enable it through the app, which works out its next run.",
)
OVERDUE = Code(
    "schedule_overdue",
    "warning",
    "A schedule's next run is more than two minutes past.",
    "Check that the schedule runner is up.",
)
FAILING = Code(
    "schedule_failing",
    "warning",
    "A schedule's last run failed.",
    "Fix the cause in its error before its next run.",
)


def run(checkup: Checkup) -> Results:
    from smrt_diag.smrt.system_tables.cron import cron_fault
    from smrt_diag.smrt.system_tables.schedules import survey_schedules, zone_fault

    def describe_invalid(schedule: Row) -> str:
        fault = cron_fault(schedule["cron"]) or zone_fault(schedule["timezone"])
        return f"{_name(schedule)}: {fault}"

    def describe_overdue(schedule: Row) -> str:
        running, most = schedule["runningCount"], schedule["maxConcurrent"]
        due = f"{_name(schedule)} was due {checkup.ago(schedule['nextRun'])}"
        is_held = running and most and running >= most
        return f"{due}, held up by {count(running, 'unfinished run')}" if is_held else due

    schedules = survey_schedules(checkup.reader)
    yield from schedules.gaps()
    rows = TroubledRows(schedules, "schedule")
    yield from rows.report("invalid", INVALID, "invalid", describe_invalid)
    yield from rows.report("errored", ERRORED, "stopped by an error", _with_error)
    yield from rows.report("never-firing", NEVER_FIRING, "active without a next run", _name)
    yield from rows.report("overdue", OVERDUE, "overdue", describe_overdue)
    with checkup.part("failed"):  # one that is paused or disabled fails no more
        table = checkup.reader.table(SCHEDULES)
        is_on = table.is_true("enabled") & table.has_status("active")
        yield from rows.report("failed", FAILING, "failing", _with_error, is_on)


def _name(schedule: Row) -> str:
    return f"{row_name(schedule, 'agentType')} ({schedule['cron'] or 'no cron'})"


def _with_error(schedule: Row) -> str:
    return f"{_name(schedule)}: {first_line(schedule['lastError'])}"


CHECK = Check(
    "schedules",
    (INVALID, ERRORED, NEVER_FIRING, OVERDUE, FAILING),
    Harm.STOPPED_WORK,
    run,
    tables=(SCHEDULES.name,),
)
