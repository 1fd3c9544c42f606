"""What the doctor answers."""

from typing import Any, Literal

from typing_extensions import TypedDict

from smrt_diag.codes import Severity
from smrt_diag.connection.provenance import DatabaseHeader
from smrt_diag.smrt.system_tables.results import Paged

Verdict = Literal["errors", "warnings", "incomplete", "healthy"]


class Finding(TypedDict):
    code: str
    severity: Severity
    message: str
    details: list[str]  # the evidence in words
    evidence: dict[str, Any]
    provenance: str
    nextStep: str


class Gap(TypedDict):
    check: str
    object: str | None  # the part of the check, if only a part is unknown
    reason: str


class Difference(TypedDict):
    description: str
    sql: list[str]


class Drift(TypedDict):
    source: str
    provenance: str
    count: int
    differences: list[Difference]  # the first of them
    uncheckedCount: int
    caveats: list[str]  # such as a manifest that is older than its source


class Queue(TypedDict):
    queue: str
    due: int
    oldestWaitSeconds: int
    liveWorkers: int | None


class ActivityBucket(TypedDict):
    start: str
    completed: int
    failed: int
    other: int


class Activity(TypedDict):
    bucketHours: int
    buckets: list[ActivityBucket]


class Diagnosis(DatabaseHeader, Paged, total=False):
    generatedAt: str | None
    verdict: Verdict
    counts: dict[Severity, int]
    findings: list[Finding]
    checked: list[str]
    notApplicable: list[str]
    unchecked: list[Gap]
    drift: Drift | None
    queues: list[Queue] | None
    jobActivity: Activity | None
