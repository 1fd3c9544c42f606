"""Jobs and their workers."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from smrt_diag.codes import readers
from smrt_diag.health.census import Census, take_census
from smrt_diag.health.listing import Listing, Pager
from smrt_diag.health.reader import AbsentError, Expression, LiveTable, Reader, unless
from smrt_diag.health.results import JobSummary
from smrt_diag.health.tables import JOB_EVENTS, JOBS, WORKERS
from smrt_diag.health.values import MINUTE

SILENCE = 5 * MINUTE  # a running job's heartbeat is renewed every 30 seconds


class JobSurvey(NamedTuple):
    jobs: Census
    workers: Listing | None


def survey_jobs(reader: Reader) -> JobSurvey:
    table = reader.table(JOBS)
    jobs = take_census(table, "run_at")
    workers = reader.secondary(WORKERS.name, lambda: _survey_workers(reader))
    if jobs.listing:
        count = 0 if jobs.with_status("running") == 0 else None
        jobs.listing.look_for("stuck", lambda: _is_stuck(table, workers), "running", count)
    jobs.look_for_status("failed", "failed")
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
    workers.look_for("dead", lambda: unless(is_alive(table)))
    return workers


def _is_stuck(jobs: LiveTable, workers: Listing | None) -> Expression:
    """A running job without a live worker: the lease has run out, or the job has gone silent."""
    reader = jobs.reader
    running = jobs.has_status("running")
    silent = unless(jobs.instant("worker_heartbeat") >= reader.now - SILENCE)
    if not reader.has(WORKERS) or (workers and reader.lacks(WORKERS, "lease_expires_at")):
        return running & silent  # an app from before leases
    if workers is None:
        raise AbsentError(f"{WORKERS.name} cannot be read")
    table, worker = workers.table, jobs.text("worker_id")
    names = table.select(table.text("worker_id"))
    alive = worker.in_(names.where(is_alive(table)))
    expired = worker.in_(names.where(table.instant("lease_expires_at") <= reader.now))
    return running & unless(alive) & (expired | silent)


def _count_events(reader: Reader) -> int:
    events = reader.table(JOB_EVENTS)
    # Even WHERE true keeps SQLite from its quick way of counting a table.
    return events.count(events.of_tenant()) if reader.tenant else events.count()
