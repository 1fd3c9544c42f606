"""Findings about the rows that the readers mark as troubled."""

from collections.abc import Callable
from pathlib import Path

from smrt_diag.codes import Code, findings
from smrt_diag.connection.provenance import LIVE_DATABASE
from smrt_diag.diagnosis.checkup import EXAMPLES, Checkup, first_line, short_name
from smrt_diag.rows.census import Census
from smrt_diag.rows.listing import Listing
from smrt_diag.rows.reader import Expression, MissingTableError, Reader, Row
from smrt_diag.smrt.manifests.boot import boot_project
from smrt_diag.smrt.system_tables.schedules import cron_fault, survey_schedules, zone_fault
from smrt_diag.smrt.system_tables.stored_classes import survey_classes
from smrt_diag.smrt.system_tables.tables import SCHEDULES
from smrt_diag.text.wording import count, counted, with_rest

Describe = Callable[[Row], str]


class _Reporter:
    """Turns one of a table's problems into a finding with a few examples."""

    def __init__(self, checkup: Checkup, census: Census, noun: str) -> None:
        self.checkup, self.census, self.noun = checkup, census, noun
        checkup.gaps_of(census)

    def __call__(
        self, problem: str, code: Code, state: str, describe: Describe, *only: Expression
    ) -> None:
        total, rows = self.census.cases(problem, EXAMPLES, *only)
        if total:
            message = f"{counted(total, self.noun, 'is', 'are')} {state}"
            details = with_rest([describe(row) for row in rows], total)
            self.checkup.find(code, message, details, {"count": total, "examples": rows})


def report_jobs(checkup: Checkup, jobs: Census, workers: Listing | None) -> None:
    def stuck(job: Row) -> str:
        worker = f"on {job['workerId']}" if job["workerId"] else "without a worker"
        name = _name(job, "objectType", "method")
        return f"{name} started {checkup.ago(job['startedAt'])} {worker}"

    def dead(worker: Row) -> str:
        host = f" on {worker['hostname']}" if worker["hostname"] else ""
        return f"{_name(worker, 'workerId')}{host}, last seen {checkup.ago(worker['heartbeatAt'])}"

    _Reporter(checkup, jobs, "job")("stuck", findings.JOBS_STUCK, "stuck in running", stuck)
    _Reporter(checkup, Census(workers, None), "worker")("dead", findings.WORKER_DEAD, "dead", dead)


def check_schedules(checkup: Checkup, reader: Reader) -> None:
    def name(schedule: Row) -> str:
        return f"{_name(schedule, 'agentType')} ({schedule['cron'] or 'no cron'})"

    def invalid(schedule: Row) -> str:
        fault = cron_fault(schedule["cron"]) or zone_fault(schedule["timezone"])
        return f"{name(schedule)}: {fault}"

    def overdue(schedule: Row) -> str:
        running, most = schedule["runningCount"], schedule["maxConcurrent"]
        due = f"{name(schedule)} was due {checkup.ago(schedule['nextRun'])}"
        is_held = running and most and running >= most
        return f"{due}, held up by {count(running, 'unfinished run')}" if is_held else due

    def with_error(schedule: Row) -> str:
        return f"{name(schedule)}: {first_line(schedule['lastError'])}"

    report = _Reporter(checkup, survey_schedules(reader), "schedule")
    report("invalid", findings.SCHEDULE_INVALID, "invalid", invalid)
    report("errored", findings.SCHEDULE_ERRORED, "stopped by an error", with_error)
    report("never-firing", findings.SCHEDULE_NEVER_FIRING, "active without a next run", name)
    report("overdue", findings.SCHEDULE_OVERDUE, "overdue", overdue)
    with checkup.part("failed"):  # one that is paused or disabled fails no more
        table = reader.table(SCHEDULES)
        is_on = table.is_true("enabled") & table.has_status("active")
        report("failed", findings.SCHEDULE_FAILING, "failing", with_error, is_on)


def report_dispatches(checkup: Checkup, dispatches: Census) -> None:
    def stuck(dispatch: Row) -> str:
        return f"{_name(dispatch, 'type')}, last touched {checkup.ago(dispatch['updatedAt'])}"

    def unrouted(dispatch: Row) -> str:
        target = f" for {dispatch['targetSubscriber']}" if dispatch["targetSubscriber"] else ""
        return f"{_name(dispatch, 'type')}{target}, sent {checkup.ago(dispatch['createdAt'])}"

    report = _Reporter(checkup, dispatches, "dispatch")
    report("stuck", findings.DISPATCHES_STUCK, "stuck in processing", stuck)
    report("no-subscriber", findings.DISPATCHES_NO_SUBSCRIBER, "without a subscriber", unrouted)


def check_stored_classes(checkup: Checkup, reader: Reader, root: Path) -> None:
    registry = boot_project(root)
    if not registry.objects:
        raise MissingTableError("the project has no s-m-r-t classes")
    survey = survey_classes(reader, registry)
    if survey.unknown and not registry.unchecked:
        shown = survey.unknown[:EXAMPLES]
        lines = [
            f"{c['className']} in {count(c['rows'], 'row')} of {c['tableName']}" for c in shown
        ]
        total = len(survey.unknown)
        checkup.find(
            findings.UNKNOWN_CLASS,
            f"{counted(total, 'stored class name', 'is', 'are')} not in the code",
            with_rest(lines, total),
            {"count": total, "examples": shown},
            provenance=f"{LIVE_DATABASE} and {registry.provenance}",
        )


def _name(row: Row, *keys: str) -> str:
    return short_name(*map(row.get, keys)) or row["id"] or "one"
