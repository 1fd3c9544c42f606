"""What the readers answer. A figure that cannot be worked out is null."""

from typing_extensions import TypedDict

from smrt_diag.rows.results import Count, Paged, StatusSummary, TableAnswer
from smrt_diag.smrt.system_tables import rows


class JobSummary(StatusSummary):
    failed: Count
    stuck: Count
    eventCount: Count
    liveWorkers: Count
    deadWorkers: Count


class JobHealth(TableAnswer, Paged, total=False):
    summary: JobSummary
    jobs: list[rows.Job]
    workers: list[rows.Worker]


class ScheduleSummary(TypedDict):
    total: Count
    enabled: Count
    active: Count
    errored: Count
    failed: Count
    overdue: Count
    neverFiring: Count
    invalid: Count


class ScheduleHealth(TableAnswer, Paged, total=False):
    summary: ScheduleSummary
    schedules: list[rows.Schedule]


class DispatchSummary(StatusSummary):
    pending: Count
    processing: Count
    failed: Count
    completed: Count
    subscriptions: Count
    stuck: Count
    noSubscriber: Count


class DispatchHealth(TableAnswer, Paged, total=False):
    summary: DispatchSummary
    dispatches: list[rows.Dispatch]
    subscriptions: list[rows.Subscription]


class RecentChanges(TableAnswer, total=False):
    changes: list[rows.FeedEntry]
    cursor: int | None
    resyncRequired: bool
    resyncCursor: int | None
    count: int
    truncated: bool
    floor: int | None
    horizon: int | None


class UnknownClass(TypedDict):
    className: str
    tableName: str
    column: str
    rows: int


class RegistryDrift(TableAnswer, Paged, total=False):
    stillPresent: bool
    registryProvenance: str
    checked: list[str]
    unknownCount: Count
    unknownClasses: list[UnknownClass]
