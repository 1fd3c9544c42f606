"""Reading the errors of failed jobs and dispatches."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from smrt_diag.diagnosis.failures import FailureGroup, Work, merge_alike
from smrt_diag.model import Unchecked
from smrt_diag.rows.live_table import LiveTable, number
from smrt_diag.rows.values import as_text, iso_time, whole_words
from smrt_diag.smrt.system_tables.rows import short_name
from smrt_diag.text.wording import count

_MOST_TEXTS = 50_000


class FailureColumns(NamedTuple):
    subject: tuple[str, ...]  # these say what a row was doing
    times: tuple[str, ...]  # the first of these that is set says when it failed


JOB_COLUMNS = FailureColumns(("object_type", "method"), ("completed_at", "started_at", "run_at"))
DISPATCH_COLUMNS = FailureColumns(("type",), ("processed_at", "updated_at", "created_at"))


def read_failures(
    table: LiveTable, columns: FailureColumns, work: Work
) -> tuple[list[FailureGroup], list[Unchecked]]:
    """Return the failures by kind of error, the largest group first, and what was left out."""
    has_failed = table.has_status("failed")
    if work.retrying:
        has_failed |= table.has_status("pending") & (table.text("last_error") != "")
    subject = [table.text_or_null(column) for column in columns.subject]
    keys = [table.error("last_error"), table.text("status"), *subject]
    when = table.first_instant(columns.times)
    select = table.grouped(keys, sa.func.min(when), sa.func.max(when)).where(has_failed)
    newest_first = number(len(select.selected_columns)).desc().nulls_last()
    rows = table.fetch(select.order_by(newest_first, number(1)).limit(_MOST_TEXTS))
    groups = [_group(work, row, table.reader.now) for row in rows]
    gaps = []
    if len(rows) == _MOST_TEXTS:
        left_out = table.count(has_failed) - sum(group.total for group in groups)
        reason = f"only the newest {_MOST_TEXTS:,} error texts are grouped, so counts are too low"
        if left_out:
            gaps.append(Unchecked(count(left_out, f"older failed {work.noun}"), reason))
    return merge_alike(groups), gaps


def _group(work: Work, row: tuple[Any, ...], now: float) -> FailureGroup:
    text, status, *subject, size, first, last = row
    group = FailureGroup(work, whole_words(text))
    if status == "failed":
        group.failed = size
    else:
        group.retrying = size
    if name := short_name(*map(as_text, subject)):
        group.subjects[name] = size
    # A retry's run_at may lie ahead.
    group.times = [time for time in (first, last) if iso_time(time) and time <= now]
    return group
