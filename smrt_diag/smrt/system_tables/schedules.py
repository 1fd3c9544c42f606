"""Agent schedules."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any
from zoneinfo import available_timezones

import sqlalchemy as sa

from smrt_diag.rows.counts import StatusCounts, count_statuses
from smrt_diag.rows.listing import page_of
from smrt_diag.rows.live_table import Expression, LiveTable, is_among
from smrt_diag.rows.reader import RowReader, if_known
from smrt_diag.rows.values import MINUTE
from smrt_diag.smrt.system_tables.cron import cron_fault
from smrt_diag.smrt.system_tables.results import ScheduleSummary
from smrt_diag.smrt.system_tables.tables import SCHEDULES
from smrt_diag.tools.paging import Pager

GRACE = 2 * MINUTE  # the runner polls once a minute
_FIXED_ZONE = re.compile(r"|UTC|[+-]([01]\d|2[0-3])(:?[0-5]\d)?")


def survey_schedules(reader: RowReader) -> StatusCounts:
    """Count the schedules, and mark those that do not fire or that fail, the worst first."""
    table = reader.table(SCHEDULES)
    schedules = count_statuses(table, "next_run", newest_first=False)

    def never_fires() -> Expression:
        return table.is_true("enabled") & table.instant("next_run").is_(None)

    def is_overdue() -> Expression:
        return table.is_true("enabled") & (table.instant("next_run") <= reader.now - GRACE)

    schedules.look_for("invalid", None, lambda: _is_invalid(table))
    schedules.look_for("errored", "error")
    schedules.look_for("never-firing", "active", never_fires)
    schedules.look_for("overdue", "active", is_overdue)
    schedules.look_for("failed", None, lambda: table.text("last_status") == "failed")
    return schedules


def schedule_health(reader: RowReader, pager: Pager, status: str | None) -> dict[str, Any]:
    schedules = survey_schedules(reader)
    table = reader.table(SCHEDULES)
    summary: ScheduleSummary = {
        "total": schedules.summary()["total"],
        "enabled": if_known(lambda: table.count(table.of_tenant(), table.is_true("enabled"))),
        "active": schedules.with_status("active"),
        "errored": schedules.with_status("error"),
        "failed": schedules.with_problem("failed"),
        "overdue": schedules.with_problem("overdue"),
        "neverFiring": schedules.with_problem("never-firing"),
        "invalid": schedules.with_problem("invalid"),
    }
    rows = page_of(pager, "schedules", schedules.listing, status)
    return {"summary": summary, "schedules": rows, **pager.footer()}


def zone_fault(name: str) -> str | None:
    """Say why the runner cannot use a time zone, if it cannot."""
    # JavaScript takes a zone's name in any letter case.
    is_known = _FIXED_ZONE.fullmatch(name) or name.lower() in _zone_names()
    return None if is_known else f"{name} is not an IANA time zone"


@cache
def _zone_names() -> frozenset[str]:
    return frozenset(name.lower() for name in available_timezones())


def _is_invalid(table: LiveTable) -> Expression:
    in_use = table.is_true("enabled") | table.has_status("error")
    return in_use & (_holds(table, "cron", cron_fault) | _holds(table, "timezone", zone_fault))


def _holds(table: LiveTable, column: str, fault: Callable[[str], str | None]) -> Expression:
    """The condition for rows whose column has a value with this fault."""
    text = sa.func.coalesce(table.text(column), "")
    used = table.fetch(table.select(text).where(table.of_tenant()).distinct())
    return is_among(text, [value for (value,) in used if fault(str(value))])
