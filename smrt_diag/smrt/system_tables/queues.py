"""Due jobs by queue, and the workers that could take them."""

import json
from typing import NamedTuple

import sqlalchemy as sa

from smrt_diag.rows.listing import Listing
from smrt_diag.rows.live_table import LiveTable, number, unless
from smrt_diag.rows.reader import AbsentError
from smrt_diag.rows.values import as_text
from smrt_diag.smrt.system_tables.jobs import is_alive
from smrt_diag.smrt.system_tables.tables import WORKERS


class DueJobs(NamedTuple):
    queue: str
    size: int
    oldest: float  # when it fell due


def due_jobs(jobs: LiveTable) -> tuple[list[DueJobs], int]:
    """Return the due jobs of each queue, the longest wait first, and how many are left out.

    A task that has started goes back to pending while it waits for a person's answer, so those
    are left out.
    """
    due = jobs.instant("run_at")
    is_due = jobs.has_status("pending") & due.between(0, jobs.reader.now)
    select = jobs.grouped([jobs.text("queue")], sa.func.min(due)).where(is_due)
    left_out = 0
    if jobs.has("task_id"):
        may_await_input = (jobs.text("task_id") != "") & jobs.raw("started_at").is_not(None)
        left_out = jobs.count(may_await_input, is_due)
        select = select.where(unless(may_await_input))
    rows = jobs.fetch(select.order_by(number(3), number(1)))
    return [DueJobs(as_text(name) or "", size, oldest) for name, size, oldest in rows], left_out


def served_queues(workers: Listing | None) -> list[list[object]]:
    """Return each live worker's queues. One that names none may take any."""
    if workers is None:
        raise AbsentError(f"{WORKERS.name} is missing or cannot be read")
    table = workers.table
    rows = table.fetch(table.select(table.text_or_null("queues")).where(is_alive(table)))
    if rows and not table.has("queues"):
        raise AbsentError(f"{WORKERS.name} has no readable queues column")
    return [_queue_names(text) for (text,) in rows]


def _queue_names(text: str | None) -> list[object]:
    try:
        names = json.loads(text or "null")
    except (ValueError, RecursionError):
        return []
    return names if isinstance(names, list) else []
