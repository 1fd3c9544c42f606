"""Agent schedules."""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any
from zoneinfo import available_timezones

import sqlalchemy as sa
from cronsim import CronSim, CronSimError

from smrt_diag.health.census import Census, take_census
from smrt_diag.health.listing import Listing, Pager
from smrt_diag.health.reader import Expression, LiveTable, Reader, if_known, is_among
from smrt_diag.health.results import ScheduleSummary
from smrt_diag.health.tables import SCHEDULES
from smrt_diag.health.values import MINUTE

GRACE = 2 * MINUTE  # the runner polls once a minute
_CRON_FIELDS = 5


def survey_schedules(reader: Reader) -> Census:
    table = reader.table(SCHEDULES)
    schedules = take_census(table, "next_run", newest_first=False)
    if listing := schedules.listing:
        late = reader.now - GRACE
        listing.look_for("invalid", lambda: _is_invalid(listing))
        schedules.look_for_status("errored", "error")
        listing.look_for(
            "never-firing", lambda: _is_on(table) & table.instant("next_run").is_(None)
        )
        listing.look_for("overdue", lambda: _is_on(table) & (table.instant("next_run") <= late))
        listing.look_for("failed", lambda: table.text("last_status") == "failed")
    return schedules


def schedule_health(reader: Reader, pager: Pager, status: str | None) -> dict[str, Any]:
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
    rows = pager.rows("schedules", schedules.listing, status)
    return {"summary": summary, "schedules": rows, **pager.footer()}


def cron_fault(cron: str) -> str | None:
    """Say why the runner cannot use a cron expression, if it cannot."""
    if len(cron.split()) != _CRON_FIELDS:
        return f"a cron expression has {_CRON_FIELDS} fields"
    try:
        CronSim(cron, datetime.min)
    except (CronSimError, ValueError) as error:
        return str(error).lower()
    return None


def zone_fault(name: str) -> str | None:
    # JavaScript takes a zone's name in any letter case, and the runner takes none for UTC.
    is_known = name in ("", "UTC") or name.lower() in _zone_names()
    return None if is_known else f"{name} is not an IANA time zone"


@cache
def _zone_names() -> frozenset[str]:
    return frozenset(name.lower() for name in available_timezones())


def _is_on(table: LiveTable) -> Expression:
    return table.is_true("enabled") & table.has_status("active")


def _is_invalid(listing: Listing) -> Expression:
    in_use = listing.table.is_true("enabled") | listing.table.has_status("error")
    return in_use & (_holds(listing, "cron", cron_fault) | _holds(listing, "timezone", zone_fault))


def _holds(listing: Listing, column: str, fault: Callable[[str], str | None]) -> Expression:
    """The condition for rows whose column has a value with this fault."""
    table = listing.table
    text = sa.func.coalesce(table.text(column), "")
    used = table.reader.fetch(table.select(text).where(listing.scope).distinct())
    return is_among(text, [value for (value,) in used if fault(str(value))])
