"""The system tables, and the only columns of theirs that a statement may name."""

from functools import partial

from smrt_diag.migrations.results import MigrationRecord
from smrt_diag.rows.spec import TableSpec, fields_of
from smrt_diag.smrt.system_tables import rows

_system_table = partial(TableSpec, writer="s-m-r-t", upgrade="run `smrt db:migrate`")

MIGRATIONS = _system_table(
    "_smrt_schema_migrations",
    fields_of(MigrationRecord),
    statuses=("pending", "running", "completed", "failed", "rolled_back"),
)
JOBS = _system_table(
    "_smrt_jobs",
    fields_of(rows.Job),
    statuses=("pending", "running", "completed", "failed", "cancelled"),
)
JOB_EVENTS = _system_table("_smrt_job_events", consulted=("tenant_id",))
WORKERS = _system_table("_smrt_workers", fields_of(rows.Worker), consulted=("queues",))
SCHEDULES = _system_table(
    "_smrt_agent_schedules",
    fields_of(rows.Schedule),
    statuses=("active", "paused", "disabled", "error"),
)
DISPATCHES = _system_table(
    "_smrt_dispatch",
    fields_of(rows.Dispatch),
    statuses=("pending", "processing", "completed", "failed"),
)
SUBSCRIPTIONS = _system_table("_smrt_dispatch_subscriptions", fields_of(rows.Subscription))
CHANGES = _system_table("_smrt_changes", fields_of(rows.FeedEntry))
CHANGE_GAPS = _system_table("_smrt_change_gaps", consulted=("converted_seq", "reconciled_at"))
RETIRED_REGISTRY = _system_table("_smrt_registry")

SYSTEM_TABLES = (
    MIGRATIONS,
    JOBS,
    JOB_EVENTS,
    WORKERS,
    SCHEDULES,
    DISPATCHES,
    SUBSCRIPTIONS,
    CHANGES,
    RETIRED_REGISTRY,
)
