"""How failed jobs and dispatches are recorded."""

import sqlalchemy as sa

from smrt_diag.diagnosis.queues.failures import Failures
from smrt_diag.rows.live_table import LiveTable
from smrt_diag.smrt.system_tables.rows import short_name

JOB_TIMES = ("completed_at", "started_at", "run_at")  # the first that is set tells when it ran


def job_failures(jobs: LiveTable) -> Failures:
    return Failures(
        jobs.has_status("failed"),
        jobs.has_status("pending") & (jobs.text("last_error") != ""),
        jobs.error("last_error"),
        [jobs.text_or_null("object_type"), jobs.text_or_null("method")],
        jobs.first_instant(JOB_TIMES),
        short_name,
    )


def dispatch_failures(dispatches: LiveTable) -> Failures:
    return Failures(
        dispatches.has_status("failed"),
        sa.false(),
        dispatches.error("last_error"),
        [dispatches.text_or_null("type")],
        dispatches.first_instant(("processed_at", "updated_at", "created_at")),
        short_name,
    )
