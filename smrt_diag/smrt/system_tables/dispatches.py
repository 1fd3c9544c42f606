"""Dispatches and the subscriptions that receive them."""

from collections import defaultdict
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import sqlalchemy as sa

from smrt_diag.rows.counts import StatusCounts, count_statuses
from smrt_diag.rows.listing import Listing, page_of
from smrt_diag.rows.live_table import Expression, LiveTable, is_among, unless
from smrt_diag.rows.reader import AbsentError, RowReader
from smrt_diag.rows.values import MINUTE
from smrt_diag.smrt.system_tables.results import DispatchSummary
from smrt_diag.smrt.system_tables.tables import DISPATCHES, SUBSCRIPTIONS
from smrt_diag.tools.paging import Pager

STALL = 5 * MINUTE
_SEPARATOR = "\x1f"
_AS_GLOB = str.maketrans({"*": "?*", "?": "[?]", "[": "[[]"})


class DispatchSurvey(NamedTuple):
    dispatches: StatusCounts
    subscriptions: Listing | None


class _Route(NamedTuple):
    """Where a subscription listens. An empty tenant stands for every tenant."""

    subscriber: str
    delivery: str
    tenant: str

    def takes(self, target: str, tenant: str) -> bool:
        """Say whether it receives a dispatch of its type with this target and tenant."""
        if self.tenant and tenant and self.tenant.lower() != tenant.lower():
            return False
        # A fan-out subscriber gets copies addressed to it, never the shared row.
        return self.subscriber == target if target else self.delivery != "fanout"


def survey_dispatches(reader: RowReader) -> DispatchSurvey:
    """Count the dispatches, and mark the stuck, the failed and those that nobody receives."""
    table = reader.table(DISPATCHES)
    dispatches = count_statuses(table, "created_at")
    subscriptions = reader.secondary(SUBSCRIPTIONS.name, lambda: _survey_subscriptions(reader))
    dispatches.look_for("stuck", "processing", lambda: _is_stalled(table))
    dispatches.look_for("failed", "failed")
    dispatches.look_for("no-subscriber", "pending", lambda: _is_unrouted(table, subscriptions))
    return DispatchSurvey(dispatches, subscriptions)


def dispatch_health(reader: RowReader, pager: Pager, status: str | None) -> dict[str, Any]:
    dispatches, subscriptions = survey_dispatches(reader)
    uncounted = None if reader.has(SUBSCRIPTIONS) else 0
    summary: DispatchSummary = {
        **dispatches.summary(),
        "pending": dispatches.with_status("pending"),
        "processing": dispatches.with_status("processing"),
        "failed": dispatches.with_status("failed"),
        "completed": dispatches.with_status("completed"),
        "subscriptions": subscriptions.total if subscriptions else uncounted,
        "stuck": dispatches.with_problem("stuck"),
        "noSubscriber": dispatches.with_problem("no-subscriber"),
    }
    return {
        "summary": summary,
        "dispatches": page_of(pager, "dispatches", dispatches.listing, status),
        "subscriptions": page_of(pager, "subscriptions", subscriptions),
        **pager.footer(),
    }


def signal_matches(pattern: str, signal: str) -> bool:
    """In a pattern, `*` stands for one or more characters other than a dot."""
    wanted, given = pattern.translate(_AS_GLOB).split("."), signal.split(".")
    return len(wanted) == len(given) and all(map(fnmatchcase, given, wanted))


def _survey_subscriptions(reader: RowReader) -> Listing:
    table = reader.table(SUBSCRIPTIONS)
    scope = table.of_tenant(with_global=True)
    return Listing(table, "created_at", scope, table.count(scope))


def _is_stalled(table: LiveTable) -> Expression:
    touched = table.instant("updated_at")
    if table.has("created_at"):
        touched = sa.func.coalesce(touched, table.instant("created_at"))
    return unless(touched >= table.reader.now - STALL)


def _is_unrouted(table: LiveTable, subscriptions: Listing | None) -> Expression:
    """The condition for pending dispatches that no enabled subscription takes.

    Patterns are matched here and not in SQL, once for each kind of dispatch: type, target, tenant.
    """
    if subscriptions is None:
        raise AbsentError(f"{SUBSCRIPTIONS.name} is missing or cannot be read")
    routes = _routes(subscriptions)
    pending = table.of_tenant() & table.has_status("pending")
    parts = [
        table.text("type"),
        table.text_if_added("target_subscriber"),
        table.text_if_added("tenant_id"),
    ]
    kinds = table.fetch(table.grouped(parts).where(pending))
    signals = {signal for signal, *_ in kinds}
    listeners = {signal: _listeners(routes, str(signal)) for signal in signals}
    unrouted = [
        _SEPARATOR.join((str(signal), target, tenant))
        for signal, target, tenant, _ in kinds
        if not any(route.takes(target, tenant) for route in listeners[signal])
    ]
    kind = parts[0].concat(_SEPARATOR).concat(parts[1]).concat(_SEPARATOR).concat(parts[2])
    return is_among(kind, unrouted)


def _listeners(routes: dict[str, list[_Route]], signal: str) -> list[_Route]:
    listeners = []
    for pattern, listening in routes.items():
        if signal_matches(pattern, signal):
            listeners += listening
    return listeners


def _routes(subscriptions: Listing) -> dict[str, list[_Route]]:
    """Return the enabled subscriptions by their pattern."""
    table = subscriptions.table
    select = table.select(
        table.text("signal_type"),
        table.text("subscriber"),
        table.text_if_added("delivery"),
        table.text_if_added("tenant_id"),
    ).where(subscriptions.scope, table.is_true("enabled"))
    routes = defaultdict(list)
    for pattern, *route in table.fetch(select):
        routes[str(pattern)].append(_Route(*route))
    return routes
