"""The rows that the readers report. Each marked key is the column of that name in snake case."""

import re
from typing import Annotated

from typing_extensions import TypedDict

from smrt_diag.rows.spec import ErrorText, Flag, Integer, Label, Text, Time


class Job(TypedDict):
    id: Label
    tenantId: Text
    queue: Label
    objectType: Label
    objectId: Text
    method: Label
    status: Label
    attempts: Integer
    maxAttempts: Integer
    runAt: Time
    startedAt: Time
    completedAt: Time
    lastError: ErrorText
    taskId: Text
    taskOwnerId: Text
    workerId: Text
    workerHeartbeat: Time
    problem: str | None


class Worker(TypedDict):
    id: Label
    workerId: Label
    pid: Integer
    hostname: Text
    startedAt: Time
    heartbeatAt: Time
    leaseExpiresAt: Time
    status: Label
    problem: str | None


class Schedule(TypedDict):
    id: Label
    tenantId: Text
    agentType: Label
    agentId: Text
    cron: Label
    timezone: Label
    enabled: Flag
    status: Label
    lastRun: Time
    nextRun: Time
    lastStatus: Text
    lastError: ErrorText
    runCount: Integer
    successCount: Integer
    failureCount: Integer
    maxConcurrent: Integer
    runningCount: Integer
    timeout: Integer
    method: Label
    problem: str | None


class Dispatch(TypedDict):
    id: Label
    type: Label
    source: Label
    sourceId: Text
    status: Label
    attempts: Integer
    lastError: ErrorText
    processedAt: Time
    processedBy: Text
    targetSubscriber: Text
    correlationId: Text
    tenantId: Text
    createdAt: Time
    updatedAt: Time
    problem: str | None


class Subscription(TypedDict):
    id: Label
    signalType: Label
    subscriber: Label
    handler: Label
    delivery: Label
    enabled: Flag
    tenantId: Text
    createdAt: Time
    updatedAt: Time
    problem: str | None


class FeedEntry(TypedDict):
    seq: Integer
    table: Annotated[Label, "table_name"]
    rowId: Text
    operation: Label
    tenantId: Text
    timestamp: Annotated[Time, "created_at"]


def short_name(*parts: str | None) -> str:
    """Join a class and its method, without the package of a name such as @acme/shop:Order."""
    return re.sub(r"^@[\w.-]+/[\w.-]+:", "", ".".join(filter(None, parts)))
