"""Jobs that are stuck, and workers that are dead."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.diagnosis.queues.codes import STUCK
from smrt_diag.rows.reader import Row
from smrt_diag.smrt.checks.troubled_rows import TroubledRows, row_name
from smrt_diag.smrt.system_tables.tables import JOBS

if TYPE_CHECKING:
    from smrt_diag.smrt.system_tables.jobs import JobSurvey


WORKER_DEAD = Code(
    "worker_dead",
    "warning",
    "A worker's lease ran out without a clean stop, so it crashed or hangs.",
    "Read its log for the cause, and restart it.",
)


def survey(checkup: Checkup) -> "JobSurvey":
    from smrt_diag.smrt.system_tables.jobs import survey_jobs

    return survey_jobs(checkup.reader)


def run(checkup: Checkup) -> Results:
    from smrt_diag.rows.counts import StatusCounts
    from smrt_diag.smrt.system_tables.activity import job_activity

    def describe_stuck(job: Row) -> str:
        name = row_name(job, "objectType", "method")
        worker = f"on {job['workerId']}" if job["workerId"] else "without a worker"
        return f"{name} started {checkup.ago(job['startedAt'])} {worker}"

    def describe_dead(worker: Row) -> str:
        name = row_name(worker, "workerId")
        host = f" on {worker['hostname']}" if worker["hostname"] else ""
        return f"{name}{host}, last seen {checkup.ago(worker['heartbeatAt'])}"

    jobs, worker_listing = checkup.shared(survey)
    workers = StatusCounts(worker_listing, None)
    yield from jobs.gaps()
    yield from workers.gaps()
    yield from TroubledRows(jobs, "job").report("stuck", STUCK, "stuck in running", describe_stuck)
    yield from TroubledRows(workers, "worker").report("dead", WORKER_DEAD, "dead", describe_dead)
    if checkup.wants_activity:
        with checkup.part("activity"):
            checkup.sections["jobActivity"] = job_activity(checkup.reader.table(JOBS))


CHECK = Check("jobs", (STUCK, WORKER_DEAD), Harm.STOPPED_WORK, run, tables=(JOBS.name,))
