"""The system tables, and the only columns of theirs that a statement may name."""

from typing import NamedTuple

from pydantic.alias_generators import to_snake

from smrt_diag.smrt.system_tables import rows


class Field(NamedTuple):
    key: str
    kind: str
    column: str


class TableSpec(NamedTuple):
    name: str
    fields: tuple[Field, ...] = ()
    consulted: tuple[str, ...] = ()  # used if present, and never reported
    statuses: tuple[str, ...] = ()  # those that s-m-r-t writes

    @property
    def reported(self) -> list[str]:
        return [field.column for field in self.fields]


def _fields(row: type) -> tuple[Field, ...]:
    found = []
    for key, hint in row.__annotations__.items():
        if marks := getattr(hint, "__metadata__", ()):
            kind, *renamed = marks
            found.append(Field(key, kind, renamed[0] if renamed else to_snake(key)))
    return tuple(found)


_USUAL = ("pending", "completed", "failed")

MIGRATIONS = TableSpec(
    "_smrt_schema_migrations", _fields(rows.Migration), statuses=(*_USUAL, "running", "rolled_back")
)
JOBS = TableSpec("_smrt_jobs", _fields(rows.Job), statuses=(*_USUAL, "running", "cancelled"))
JOB_EVENTS = TableSpec("_smrt_job_events", consulted=("tenant_id",))
WORKERS = TableSpec("_smrt_workers", _fields(rows.Worker), ("queues",))
SCHEDULES = TableSpec(
    "_smrt_agent_schedules",
    _fields(rows.Schedule),
    statuses=("active", "paused", "disabled", "error"),
)
DISPATCHES = TableSpec("_smrt_dispatch", _fields(rows.Dispatch), statuses=(*_USUAL, "processing"))
SUBSCRIPTIONS = TableSpec("_smrt_dispatch_subscriptions", _fields(rows.Subscription))
CHANGES = TableSpec("_smrt_changes", _fields(rows.Change))
RETIRED_REGISTRY = TableSpec("_smrt_registry")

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
