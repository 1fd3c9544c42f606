"""What the six readers answer. A figure that cannot be worked out is null."""

from typing import Literal

from typing_extensions import TypedDict

from smrt_diag.connection.provenance import DatabaseHeader
from smrt_diag.errors import ReadFailure
from smrt_diag.smrt.system_tables import rows

Count = int | None


class TableBehind(TypedDict):
    tableName: str
    missingColumns: list[str]


class Answer(DatabaseHeader, total=False):
    """With `available` false there are only `reason` and `tableName`."""

    available: bool
    reason: Literal["table-missing", "retired"] | ReadFailure
    tableName: str
    schemaBehind: list[TableBehind]


class Paged(TypedDict, total=False):
    truncated: bool
    truncatedLists: list[str]
    nextCursor: str | None


class StatusSummary(TypedDict):
    total: Count
    byStatus: dict[str, int] | None


class MigrationSummary(StatusSummary):
    completed: Count
    running: Count
    failed: Count
    rolledBack: Count


class PendingRevision(TypedDict):
    revision: str
    message: str
    filePath: str


class AlembicStatus(TypedDict):
    versionTable: str | None
    current: list[str] | None
    heads: list[str] | None
    multipleHeads: bool | None
    unknownRevisions: list[str] | None
    pendingCount: Count
    pending: list[PendingRevision] | None
    upToDate: bool | None


class MigrationStatus(Answer, Paged, total=False):
    summary: MigrationSummary | None
    latest: list[rows.Migration]
    failed: list[rows.Migration]
    unfinished: list[rows.Migration]
    alembic: AlembicStatus | None


class JobSummary(StatusSummary):
    failed: Count
    stuck: Count
    eventCount: Count
    liveWorkers: Count
    deadWorkers: Count


class JobHealth(Answer, Paged, total=False):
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


class ScheduleHealth(Answer, Paged, total=False):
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


class DispatchHealth(Answer, Paged, total=False):
    summary: DispatchSummary
    dispatches: list[rows.Dispatch]
    subscriptions: list[rows.Subscription]


class RecentChanges(Answer, total=False):
    changes: list[rows.Change]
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


class RegistryDrift(Answer, Paged, total=False):
    stillPresent: bool
    registryProvenance: str
    checked: list[str]
    unknownCount: Count
    unknownClasses: list[UnknownClass]
