"""Reading the errors of failed background work."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from smrt_diag.diagnosis.failures import FailureGroup, Work, merge_alike
from smrt_diag.model import Unchecked
from smrt_diag.rows.live_table import Expression, LiveTable, number
from smrt_diag.rows.values import as_text, iso_time, whole_words
from smrt_diag.text.wording import count

_MOST_TEXTS = 50_000


def _joined(*parts: str | None) -> str:
    return ".".join(filter(None, parts))


class Failures(NamedTuple):
    """How a table records failures."""

    has_failed: Expression
    is_retrying: Expression
    error: Expression
    subject: Sequence[Expression]  # these say what a row was doing
    when: Expression  # in epoch milliseconds
    name_subject: Callable[..., str] = _joined


def read_failures(
    table: LiveTable, failures: Failures, work: Work
) -> tuple[list[FailureGroup], list[Unchecked]]:
    """Return the failures by kind of error, the largest group first, and what was left out."""
    has_failed = failures.has_failed | failures.is_retrying
    is_final = sa.case((failures.has_failed, number(1)), else_=number(0))
    keys, when = [failures.error, is_final, *failures.subject], failures.when
    select = table.grouped(keys, sa.func.min(when), sa.func.max(when)).where(has_failed)
    newest_first = number(len(select.selected_columns)).desc().nulls_last()
    rows = table.fetch(select.order_by(newest_first, number(1)).limit(_MOST_TEXTS))
    groups = [_group(work, failures, row, table.reader.now) for row in rows]
    gaps = []
    if len(rows) == _MOST_TEXTS:
        left_out = table.count(has_failed) - sum(group.total for group in groups)
        reason = f"only the newest {_MOST_TEXTS:,} error texts are grouped, so counts are too low"
        if left_out:
            gaps.append(Unchecked(count(left_out, f"older failed {work.noun}"), reason))
    return merge_alike(groups), gaps


def _group(work: Work, failures: Failures, row: tuple[Any, ...], now: float) -> FailureGroup:
    text, is_final, *subject, size, first, last = row
    group = FailureGroup(work, whole_words(text))
    if is_final:
        group.failed = size
    else:
        group.retrying = size
    if name := failures.name_subject(*map(as_text, subject)):
        group.subjects[name] = size
    # A retry's run_at may lie ahead.
    group.times = [time for time in (first, last) if iso_time(time) and time <= now]
    return group
