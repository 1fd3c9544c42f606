"""Due jobs by queue, and the workers that could take them."""

import json

import sqlalchemy as sa

from smrt_diag.codes import findings
from smrt_diag.diagnosis.checkup import Checkup, duration
from smrt_diag.diagnosis.results import Queue
from smrt_diag.rows.listing import Listing
from smrt_diag.rows.reader import AbsentError, Expression, LiveTable, number, unless
from smrt_diag.rows.values import MINUTE, SECOND, as_text
from smrt_diag.smrt.system_tables.jobs import is_alive
from smrt_diag.smrt.system_tables.tables import WORKERS
from smrt_diag.text.wording import count, counted

_PICKUP = MINUTE  # a worker that is restarting is no finding
_LONG_WAIT = 15 * MINUTE
_MOST_QUEUES = 20


def check_queues(checkup: Checkup, jobs: LiveTable, workers: Listing | None) -> list[Queue]:
    due = jobs.instant("run_at")
    select = jobs.grouped([jobs.text("queue")], sa.func.min(due))
    waiting = jobs.has_status("pending") & due.between(0, checkup.now)
    select = select.where(waiting, unless(_may_await_input(checkup, jobs, waiting)))
    rows = jobs.reader.fetch(select.order_by(number(3), number(1)))
    served = None
    if rows:
        with checkup.part("queues without a worker"):
            served = _served_queues(workers)
    queues: list[Queue] = [
        {
            "queue": as_text(name) or "",
            "due": size,
            "oldestWaitSeconds": int((checkup.now - oldest) // SECOND),
            "liveWorkers": None if served is None else sum(not s or name in s for s in served),
        }
        for name, size, oldest in rows
    ]
    queues.sort(key=lambda queue: queue["liveWorkers"] != 0)
    for queue in queues[:_MOST_QUEUES]:
        _report(checkup, queue)
    if left := len(queues[_MOST_QUEUES:]):
        checkup.gap(f"{left:,} more queues", f"only the {_MOST_QUEUES} worst are reported")
    return queues[:_MOST_QUEUES]


def _may_await_input(checkup: Checkup, jobs: LiveTable, waiting: Expression) -> Expression:
    """A task that has started goes back to pending while it waits for a person's answer."""
    if not jobs.has("task_id"):
        return sa.false()
    paused = (jobs.text("task_id") != "") & jobs.raw("started_at").is_not(None)
    if size := jobs.count(paused, waiting):
        reason = "only sensitive columns tell whether they wait for input or for a worker"
        checkup.gap(count(size, "pending task"), reason)
    return paused


def _report(checkup: Checkup, queue: Queue) -> None:
    wait = queue["oldestWaitSeconds"] * SECOND
    waiting = f'{counted(queue["due"], "job", "is", "are")} due in queue "{queue["queue"]}"'
    details = [f"the oldest has waited {duration(wait)}"]
    if queue["liveWorkers"] == 0 and wait > _PICKUP:
        message = f"{waiting}, which has no live worker"
        checkup.find(findings.QUEUE_UNSERVED, message, details, dict(queue))
    elif wait > _LONG_WAIT:
        checkup.find(findings.QUEUE_BACKLOG, waiting, details, dict(queue))


def _served_queues(workers: Listing | None) -> list[list[object]]:
    """Return each live worker's queues. One that names none may take any."""
    if workers is None:
        raise AbsentError(f"{WORKERS.name} is missing or cannot be read")
    table = workers.table
    rows = table.reader.fetch(table.select(table.text_or_null("queues")).where(is_alive(table)))
    if rows and not table.has("queues"):
        raise AbsentError(f"{WORKERS.name} has no readable queues column")
    return [_queue_names(text) for (text,) in rows]


def _queue_names(text: str | None) -> list[object]:
    try:
        names = json.loads(text or "null")
    except (ValueError, RecursionError):
        return []
    return names if isinstance(names, list) else []
