"""The order in which changes are made: kind by kind, except that each waits for what it needs."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import IntEnum, auto
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from typing import NamedTuple

from smrt_diag.change import Change
from smrt_diag.diff.repair.differences import purpose_of
from smrt_diag.diff.repair.needs import Needs
from smrt_diag.model import (
    Aspect,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Mention,
    Name,
    SchemaObject,
    Table,
)
from smrt_diag.speller import Purpose, Speller


class Task(NamedTuple):
    change: Change
    owner: Change  # the change itself, or the missing table whose foreign key it is
    needs: tuple[Mention, ...]
    follows: tuple[Change, ...] = ()  # those that it waits for, once it is in order


class _Phase(IntEnum):
    EARLY_OBJECTS = auto()
    COLUMNS = auto()  # before new tables, which may inherit them
    TABLES = auto()
    INDEXES = auto()
    CHECKS = auto()
    FOREIGN_KEYS = auto()
    LATE_OBJECTS = auto()
    # What lets anyone through comes after all that holds them back. Policies come before the
    # switch, which without them would lock the app out.
    PERMITS = auto()
    SWITCHES = auto()
    GRANTS = auto()
    REVOKES = auto()  # the app may rest on what is revoked until it has its own grant


_PHASES_BY_PURPOSE: dict[Purpose | None, _Phase] = {
    "permit": _Phase.PERMITS,
    "switch": _Phase.SWITCHES,
    "grant": _Phase.GRANTS,
    "revoke": _Phase.REVOKES,
}


def in_order(tasks: list[Task], speller: Speller, needs: Needs) -> list[Task]:
    """Return the tasks in an order in which they can run.

    In a circle of needs some task has to come too early. `Obstacles` then withholds its SQL.
    """
    usual = sorted(tasks, key=_usual_position(speller))
    phases = [_phase(task, speller) for task in usual]
    graph = _Graph(usual, phases, speller, needs)
    waits = {place: graph.predecessors(place) for place in range(len(usual))}
    # Where a circle holds tasks up, they stop waiting for later phases, then for any later task.
    rounds: list[Callable[[int, int], bool]] = [
        lambda place, other: True,
        lambda place, other: phases[other] <= phases[place],
        lambda place, other: other < place,
    ]
    ordered = []
    for may_wait in rounds:
        kept = {
            place: [other for other in others if other in waits and may_wait(place, other)]
            for place, others in waits.items()
        }
        for place in _lowest_ready_first(kept):
            follows = tuple(usual[other].change for other in waits[place])
            ordered.append(usual[place]._replace(follows=follows))
            del waits[place]
    return ordered


def _lowest_ready_first(waits: dict[int, list[int]]) -> Iterator[int]:
    """Yield numbers after those that they wait for, leaving out what a circle holds up."""
    sorter = TopologicalSorter(waits)
    with suppress(CycleError):  # the sorter still gives out all that does not depend on the circle
        sorter.prepare()
    ready: list[int] = []
    while sorter.is_active():
        for number in sorter.get_ready():
            heappush(ready, number)
        lowest = heappop(ready)
        yield lowest
        sorter.done(lowest)


def _usual_position(speller: Speller) -> Callable[[Task], tuple[_Phase, int, str]]:
    """Return the sort key for tasks that need nothing: their phase, then the declared order."""
    declared = [*speller.declared.tables.values(), *speller.declared.objects.values()]
    places = {id(found): place for place, found in enumerate(declared)}

    def position(task: Task) -> tuple[_Phase, int, str]:
        change = task.change
        if isinstance(change.declared, Column):
            place = 1 if change.declared.generated else 0
        elif isinstance(change.declared, Table) and change.live:
            place = -1  # what exists is altered before anything new is made
        else:
            place = places.get(id(change.declared), 0)
        return _phase(task, speller), place, change.table

    return position


def _phase(task: Task, speller: Speller) -> _Phase:
    if phase := _PHASES_BY_PURPOSE.get(purpose_of(task.change, speller)):
        return phase
    match task.change.declared or task.change.live:
        case SchemaObject(after_tables=after_tables):
            tables = speller.declared.tables
            needs_table = any(name in tables and not is_call for name, is_call in task.needs)
            return _Phase.LATE_OBJECTS if after_tables or needs_table else _Phase.EARLY_OBJECTS
        case Column():
            return _Phase.COLUMNS
        case Index():
            return _Phase.INDEXES
        case CheckConstraint():
            return _Phase.CHECKS
        case ForeignKey():
            return _Phase.FOREIGN_KEYS
    return _Phase.TABLES


class _Graph:
    """Says which tasks each task waits for. Tasks are known by their places in the list."""

    def __init__(self, tasks: list[Task], phases: list[_Phase], speller: Speller, needs: Needs):
        self._tasks, self._phases, self._speller, self._needs = tasks, phases, speller, needs
        self._providers: defaultdict[Mention, list[int]] = defaultdict(list)
        self._objects: defaultdict[str, list[int]] = defaultdict(list)  # by bare name
        self._columns: defaultdict[Name, list[tuple[str, int]]] = defaultdict(list)  # by table
        self._keys: defaultdict[Name, list[int]] = defaultdict(list)  # by table
        for place, task in enumerate(tasks):
            if task.change.drift:
                self._register(place, task.change)

    def _register(self, place: int, change: Change) -> None:
        dialect, part, table = self._speller.dialect, change.declared, change.declared_table
        if change.live is None or isinstance(part, SchemaObject):
            for mention in self._needs.provided_by(part, table):
                self._providers[mention].append(place)
        if isinstance(part, SchemaObject) and not part.table:
            self._objects[dialect.fold(part.name.name)].append(place)
        elif isinstance(part, Column) and table and not self._is_late_default(change):
            self._columns[dialect.key(table.name)].append((dialect.fold(part.name), place))
        elif isinstance(part, Index) and table and part.unique:
            self._keys[dialect.key(table.name)].append(place)

    def _is_late_default(self, change: Change) -> bool:
        """Say whether a change is a dump's default, which waits for a routine on its own table."""
        return change.aspect is Aspect.DEFAULT and self._speller.live.is_new

    def predecessors(self, place: int) -> set[int]:
        change, _, needed, _ = self._tasks[place]
        part, table = change.declared, change.declared_table
        if part is None or not change.drift:
            return set()
        found = {other for mention in needed for other in self._providers.get(mention, ())}
        if isinstance(part, SchemaObject):
            # A query may use any column of a table, and grouping may rest on a key.
            for mention in needed:
                found.update(self._making_table(mention.name))
            if not self._speller.knows_mentions:
                found.update(self._possibly_named(place, part))
        elif table:
            found.update(self._making_columns_used(change, table))
            for key in self._foreign_keys(change):
                found.update(self._making_table(key.target))
        return found - {place}

    def _making_table(self, name: Name) -> Iterator[int]:
        """Yield the tasks that create a table, or give it a column or a key."""
        for table in self._needs.lineage(name):
            yield from self._providers.get(Mention(table), ())
            yield from (place for _, place in self._columns.get(table, ()))
            yield from self._keys.get(table, ())

    def _making_columns_used(self, change: Change, table: Table) -> Iterator[int]:
        """Yield the tasks that create a change's own table, or a column of it that it uses."""
        part = change.declared
        used = None if isinstance(part, Table) else self._needs.columns_used(part)
        if used and isinstance(part, Column):  # one column's changes keep their usual order
            used.discard(self._speller.dialect.fold(part.name))
        for name in self._needs.lineage(table.name):
            yield from self._providers.get(Mention(name), ())
            for column, place in self._columns.get(name, ()):
                if used is None or column in used:
                    yield place

    def _foreign_keys(self, change: Change) -> list[ForeignKey]:
        """Return the foreign keys that a change's SQL creates."""
        part = change.declared
        if isinstance(part, ForeignKey):
            return [part]
        if isinstance(part, Table) and change.live is None and not self._speller.adds_constraints:
            # Only a new target is waited for: an engine of this kind gives old tables no keys.
            live, key = self._speller.live.tables, self._speller.dialect.key
            return [found for found in part.foreign_keys if key(found.target) not in live]
        return []

    def _possibly_named(self, place: int, subject: SchemaObject) -> Iterator[int]:
        """Yield the tasks of objects whose name is a word in the SQL of `subject`."""
        words = self._needs.words(self._needs.resolved_sql(self._tasks[place].change))
        words.discard(self._speller.dialect.fold(subject.name.name))
        for word in words:
            for other in self._objects.get(word, ()):
                if self._phases[other] <= self._phases[place]:
                    yield other
