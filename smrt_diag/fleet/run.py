"""Visiting each target of a fleet. One that cannot be read is listed, and the rest go on."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from fnmatch import fnmatchcase
from functools import partial

from smrt_diag.connection.context import Context
from smrt_diag.connection.provenance import LIVE_DATABASE
from smrt_diag.dialect import Session, Tenant
from smrt_diag.errors import ArgumentError, CancelledError, DiagError, as_diag_error
from smrt_diag.fleet.checks import FleetCheck
from smrt_diag.fleet.members import Member
from smrt_diag.fleet.results import Fleet, Outcome, fleet_data
from smrt_diag.system.cancel import Cancellation, interruptible

_SERVERS_AT_ONCE = 8
_FILES_AT_ONCE = 2  # nothing is waited for, so more threads only take turns

Progress = Callable[[int], None]
"""Is told how many targets are done."""


def check_members(
    members: list[Member],
    make_check: Callable[[Context], FleetCheck],
    each_schema: str | None,
    connections: int | None,
    progress: Progress | None,
) -> Fleet:
    """Examine the databases, some at a time, each on one connection."""
    first = _first_with_engine(members)
    connections = connections or (_FILES_AT_ONCE if first.dialect.is_file else _SERVERS_AT_ONCE)
    with closing(make_check(first)) as check:
        visit = _Visit(check, first.dialect.name, each_schema, len(members) > 1, progress)
        outcomes = visit.all(members, connections)
    return {"provenance": LIVE_DATABASE, **fleet_data(outcomes)}


def _first_with_engine(members: list[Member]) -> Context:
    """Return the first database whose engine is known, since the source is read for an engine."""
    for member in members[:-1]:
        try:
            member.context.database  # noqa: B018
        except DiagError:
            continue
        return member.context
    members[-1].context.database  # noqa: B018 - raises, if none can be named
    return members[-1].context


class _Visit:
    def __init__(
        self,
        check: FleetCheck,
        engine: str,
        each_schema: str | None,
        has_several: bool,
        progress: Progress | None,
    ) -> None:
        self._check, self._engine, self._glob = check, engine, each_schema
        self._has_several, self._progress = has_several, progress
        self._done = 0
        self._shared: dict[Outcome, Outcome] = {}  # so that memory grows only with the variety

    def all(self, members: list[Member], connections: int) -> list[tuple[str, Outcome]]:
        cancellation = Cancellation()
        with interruptible(cancellation.cancel), ThreadPoolExecutor(connections) as pool:
            # Each has the caller's context, which says whose URLs and process these are.
            visits = [
                pool.submit(copy_context().run, cancellation.run, partial(self._member, member))
                for member in members
            ]
            try:
                return [outcome for visit in visits for outcome in visit.result()]
            finally:
                cancellation.cancel()  # whatever still runs after Ctrl-C
                pool.shutdown(cancel_futures=True)

    def _member(self, member: Member) -> list[tuple[str, Outcome]]:
        context, outcomes = member.context, []
        try:
            if context.dialect.name != self._engine:
                raise ArgumentError(f"it is {context.dialect.title}, and the first is not")
            with context.connect() as session:
                if self._glob is None:
                    return [(member.name, self._examine(context, session, None))]
                prefix = f"{member.name} " if self._has_several else ""
                for tenant in session.each_schema(self._is_wanted):
                    outcomes.append((prefix + tenant.name, self._examine(context, session, tenant)))
                if not outcomes:
                    raise ArgumentError(f"no schema matches {self._glob}")
        except CancelledError:
            raise
        except Exception as error:
            outcomes.append((member.name, Outcome(error=str(as_diag_error(error)))))
        return outcomes

    def _is_wanted(self, schema: str) -> bool:
        return fnmatchcase(schema.lower(), (self._glob or "").lower())

    def _examine(self, context: Context, session: Session, tenant: Tenant | None) -> Outcome:
        try:
            outcome = self._check.examine(context, session, tenant)
        except CancelledError:
            raise
        except Exception as error:
            outcome = Outcome(error=str(as_diag_error(error)))
        self._done += 1
        if self._progress:
            self._progress(self._done)
        return self._shared.setdefault(outcome, outcome)
