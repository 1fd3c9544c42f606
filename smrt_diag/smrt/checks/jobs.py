"""Jobs that fail or are stuck, and workers that are dead."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.diagnosis.failures import Work, failure_findings
from smrt_diag.rows.reader import Row
from smrt_diag.smrt.checks.troubled_rows import TroubledRows, row_name
from smrt_diag.smrt.system_tables.tables import JOBS

if TYPE_CHECKING:
    from smrt_diag.smrt.system_tables.jobs import JobSurvey


FAILING = Code(
    "jobs_failing",
    "error",
    "Jobs have failed with one kind of error, the last within a day.",
    "Fix the cause, then retry the jobs that `smrt-diag job-health` lists.",
)
RETRYING = Code(
    "jobs_retrying",
    "warning",
    "Jobs have hit one kind of error and are waiting for another attempt.",
    "Fix the cause before they use up their attempts.",
)
FAILED_EARLIER = Code(
    "jobs_failed_earlier",
    "warning",
    "Jobs failed with one kind of error, but none within a day.",
    "Retry them if their work still matters; s-m-r-t removes them after 30 days.",
)
STUCK = Code(
    "jobs_stuck",
    "error",
    "Jobs are marked running, but their worker's lease has run out or they have gone silent.",
    "Start a worker: it takes back jobs whose worker is gone.",
)
WORKER_DEAD = Code(
    "worker_dead",
    "warning",
    "A worker's lease ran out without a clean stop, so it crashed or hangs.",
    "Read its log for the cause, and restart it.",
)

_WORK = Work("job", FAILING, FAILED_EARLIER, RETRYING)


def survey(checkup: Checkup) -> "JobSurvey":
    from smrt_diag.smrt.system_tables.jobs import survey_jobs

    return survey_jobs(checkup.reader)


def run(checkup: Checkup) -> Results:
    from smrt_diag.rows.counts import StatusCounts
    from smrt_diag.smrt.system_tables.activity import job_activity
    from smrt_diag.smrt.system_tables.failures import JOB_COLUMNS, read_failures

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
    table = checkup.reader.table(JOBS)
    with checkup.part("failures"):
        groups, gaps = read_failures(table, JOB_COLUMNS, _WORK)
        checkup.clues.failures += groups
        yield from gaps
    if checkup.wants_activity:
        with checkup.part("activity"):
            checkup.sections["jobActivity"] = job_activity(table)


def conclude(checkup: Checkup) -> Results:
    return failure_findings(_WORK, checkup.clues.failures, checkup.now)


CHECK = Check(
    "jobs",
    (FAILING, RETRYING, FAILED_EARLIER, STUCK, WORKER_DEAD),
    Harm.STOPPED_WORK,
    run,
    tables=(JOBS.name,),
    conclude=conclude,
)
