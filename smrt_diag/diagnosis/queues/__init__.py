"""The table of job queues that the doctor knows. Each module has a `QUEUE`, its description."""

from typing import NamedTuple


class KnownQueue(NamedTuple):
    table: str
    columns: tuple[str, ...]  # those that tell it from an app's own table of that name
    module: str
    is_in_any_schema: bool = True  # else only the one that the app reaches under the bare name


QUEUES = (
    KnownQueue("_smrt_jobs", (), "smrt_diag.smrt.checks.job_queue", is_in_any_schema=False),
    KnownQueue("procrastinate_jobs", ("queue_name", "task_name"), f"{__name__}.procrastinate"),
    KnownQueue(
        "job", ("name", "state", "retry_count", "start_after", "started_on"), f"{__name__}.pg_boss"
    ),
    KnownQueue("jobs", ("task_identifier", "locked_at", "max_attempts"), f"{__name__}.graphile"),
    KnownQueue(
        "django_tasks_database_dbtaskresult", ("task_path", "run_after"), f"{__name__}.django_tasks"
    ),
)
