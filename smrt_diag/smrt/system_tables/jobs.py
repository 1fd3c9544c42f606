"""Jobs and their workers."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from smrt_diag.codes import readers
from smrt_diag.rows.census import Census, take_census
from smrt_diag.rows.listing import Listing, Pager
from smrt_diag.rows.reader import AbsentError, Expression, LiveTable, Reader, unless
from smrt_diag.rows.values import MINUTE
from smrt_diag.smrt.system_tables.results import JobSummary
from smrt_diag.smrt.system_tables.tables import JOB_EVENTS, JOBS, WORKERS

SILENCE = 5 * MINUTE  # a running job's heartbeat is renewed every 30 seconds


class JobSurvey(NamedTuple):
    jobs: Census
    workers: Listing | None


def survey_jobs(reader: Reader) -> JobSurvey:
    table = reader.table(JOBS)
    jobs = take_census(table, "run_at")
    workers = reader.secondary(WORKERS.name, lambda: _survey_workers(reader))
    jobs.look_for("stuck", "running", lambda: _is_abandoned(table, workers))
    jobs.look_for("failed", "failed")
    return JobSurvey(jobs, workers)


def job_health(reader: Reader, pager: Pager, status: str | None) -> dict[str, Any]:
    jobs, workers = survey_jobs(reader)
    if reader.pinned:
        workers = None
        message = "workers serve every tenant, so they are left out"
        reader.note(readers.TENANT_SCOPE_UNAVAILABLE.diagnostic(message))
    dead = workers.problems.get("dead") if workers else None
    summary: JobSummary = {
        **jobs.summary(),
        "failed": jobs.with_status("failed"),
        "stuck": jobs.with_problem("stuck"),
        "eventCount": reader.secondary(JOB_EVENTS.name, lambda: _count_events(reader)),
        "liveWorkers": workers.total - dead.size if workers and dead else None,
        "deadWorkers": dead.size if dead else None,
    }
    return {
        "summary": summary,
        "jobs": pager.rows("jobs", jobs.listing, status),
        "workers": pager.rows("workers", workers),
        **pager.footer(),
    }


def is_alive(workers: LiveTable) -> Expression:
    return workers.instant("lease_expires_at") > workers.reader.now


def _survey_workers(reader: Reader) -> Listing:
    table = reader.table(WORKERS)
    workers = Listing(table, "heartbeat_at", sa.true(), table.count())
    workers.look_for("dead", None, lambda: unless(is_alive(table)))
    return workers


def _is_abandoned(jobs: LiveTable, workers: Listing | None) -> Expression:
    """The job's worker is dead, or is not on record and has gone silent."""
    reader = jobs.reader
    silent = unless(jobs.instant("worker_heartbeat") >= reader.now - SILENCE)
    if not reader.has(WORKERS) or (workers and reader.lacks(WORKERS, "lease_expires_at")):
        return silent  # an app from before leases
    if workers is None:
        raise AbsentError(f"{WORKERS.name} cannot be read")
    table, worker = workers.table, jobs.text("worker_id")
    names = table.select(table.text("worker_id"))
    return unless(worker.in_(names.where(is_alive(table)))) & (worker.in_(names) | silent)


def _count_events(reader: Reader) -> int:
    events = reader.table(JOB_EVENTS)
    # Even WHERE true keeps SQLite from its quick way of counting a table.
    return events.count(events.of_tenant()) if reader.tenant else events.count()
