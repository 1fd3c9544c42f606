"""What each change locks, and how many rows would make it fail. Only counts leave the database."""

import re
from collections.abc import Iterator, Sequence

from smrt_diag.change import BlockingRows, Change, Part, Problem
from smrt_diag.dialect import Session
from smrt_diag.diff.repair.effects import effects_of
from smrt_diag.diff.report import Step
from smrt_diag.effects import Effect
from smrt_diag.errors import ReadError
from smrt_diag.model import Aspect, CheckConstraint, Column, ForeignKey, Index, KeyKind, Table
from smrt_diag.speller import Repair, Speller

_COLLATE = re.compile(r'COLLATE\s+(?:"(?:[^"]|"")*"|[\w.])+', re.IGNORECASE)


class _NotCountableError(Exception):
    """The rows cannot be counted, for the reason in the message."""


def preflight(
    changes: Sequence[Change], steps: Sequence[Step], session: Session, speller: Speller
) -> None:
    """Give each drift that asks something of the database its `blocking_rows`, and its locks."""
    if session.dialect.effects_module is None:
        for step in steps:
            _assume_effects(step.change, speller)
    elif steps:
        for step, effects in zip(steps, effects_of(steps, session, speller.live), strict=True):
            _add_effects(step.change, effects)
    for change in changes:
        if change.drift and change.declared is not None:
            change.blocking_rows = []
            if change.live_table:  # a table that is yet to be created has no rows
                counter = _RowCounter(session, speller, change.live_table)
                change.blocking_rows += counter.count(change)


def _add_effects(change: Change, effects: list[Effect]) -> None:
    locks = dict.fromkeys([*change.locks, *(lock for effect in effects for lock in effect.locks)])
    change.locks = tuple(sorted(locks, key=lambda lock: lock.blocks.value, reverse=True))
    change.rewrites = change.rewrites or any(effect.rewrites for effect in effects)


def _assume_effects(change: Change, speller: Speller) -> None:
    if change.declared_table:
        lock = speller.lock(change.declared_table.name)
        change.locks = (lock,) if change.live_table or lock.table is None else ()
    change.rewrites = change.aspect is Aspect.TYPE


class _RowCounter:
    """Counts the rows of one live table, which its queries call `t`."""

    def __init__(self, session: Session, speller: Speller, table: Table) -> None:
        self.session, self.speller, self.table = session, speller, table

    def count(self, change: Change) -> Iterator[BlockingRows]:
        for problem in _problems(change):
            try:
                select = self._select(problem, change)
                rows = int(self.session.fetch(select)[0][0]) if select else 0
                yield BlockingRows(problem, rows)
            except (_NotCountableError, ReadError) as error:
                yield BlockingRows(problem, None, str(error))

    def _select(self, problem: Problem, change: Change) -> str | None:
        """Return the counting query, or None where no row can be in the way."""
        part, declared = change.declared, change.declared_table
        assert declared is not None
        # Keys hold for a table's own rows; NOT NULL and most CHECKs for its heirs' too.
        inherited = problem not in ("duplicates", "orphans") and not _is_local_check(part)
        rows = f"{self._rows(self.table, inherited=inherited)} AS t"
        if isinstance(part, Column):
            nulls = f" WHERE {self._column(part.name, declared)} IS NULL" if change.live else ""
            return f"SELECT count(*) FROM {rows}{nulls}"
        if isinstance(part, CheckConstraint):
            return f"SELECT count(*) FROM {rows} WHERE NOT ({self._safe(part.expression)})"
        if isinstance(part, ForeignKey):
            return self._orphans(rows, part, declared)
        assert isinstance(part, Index)
        if problem == "duplicates":
            return self._duplicates(rows, part, declared)
        tests = (f"{self._column(key.column or '', declared)} IS NULL" for key in part.keys)
        return f"SELECT count(*) FROM {rows} WHERE {' OR '.join(tests)}"

    def _rows(self, table: Table, *, inherited: bool) -> str:
        if refusal := self.session.scan_refusal(table.name):
            raise _NotCountableError(refusal)
        return self.speller.stored_rows(table, inherited=inherited)

    def _column(self, name: str, declared: Table) -> str:
        """Spell a column's value, which is NULL for one that would be added empty."""
        key = self.session.dialect.fold(name)
        new = declared.columns.get(key)
        if key in self.table.columns or new is None:  # None: inherited
            return f"t.{self.speller.quote(name)}"
        if new.not_null or new.default or new.numbering or new.generated:
            raise _NotCountableError(f"the column {name} does not exist yet")
        return "NULL"

    def _safe(self, expression: str) -> str:
        safe = self.session.safe_expression(expression, self.table)
        if safe is None:
            raise _NotCountableError(
                "its expression needs a missing column, or a function that is not safe to run"
            )
        return safe

    def _duplicates(self, rows: str, index: Index, declared: Table) -> str | None:
        """Return a query for the rows whose key another row has too."""
        if index.constraint is KeyKind.EXCLUSION:
            raise _NotCountableError("conflicts of an exclusion constraint are not counted")
        values = []
        for key in index.keys:
            value = (
                self._column(key.column, declared)
                if key.column
                else f"({self._safe(key.expression or '')})"
            )
            if value == "NULL" and not index.nulls_not_distinct:
                return None
            if value != "NULL":
                values.append(" ".join([value, *_COLLATE.findall(key.options)]))
        tests = [] if index.nulls_not_distinct else [f"{value} IS NOT NULL" for value in values]
        if index.where:
            tests.append(f"({self._safe(index.where)})")
        where = f" WHERE {' AND '.join(tests)}" if tests else ""
        group = f" GROUP BY {', '.join(values)}" if values else ""
        groups = f"SELECT count(*) AS n FROM {rows}{where}{group} HAVING count(*) > 1"
        return f"SELECT coalesce(sum(g.n), 0) FROM ({groups}) AS g"

    def _orphans(self, rows: str, key: ForeignKey, declared: Table) -> str | None:
        """Return a query for the rows that refer to no row of the key's target."""
        values = [self._column(name, declared) for name in key.columns]
        # One NULL excuses a row. Under MATCH FULL all of its values must be NULL.
        if "NULL" in values and not key.match_full:
            return None
        joint = " OR " if key.match_full else " AND "
        filled = joint.join(f"{value} IS NOT NULL" for value in values)
        select = f"SELECT count(*) FROM {rows} WHERE ({filled})"
        parent = self.speller.live.tables.get(self.session.dialect.key(key.target))
        if parent is None:  # it would be created empty
            return select
        pairs = zip(key.target_columns, values, strict=False)
        join = " AND ".join(f"p.{self.speller.quote(name)} = {value}" for name, value in pairs)
        parents = self._rows(parent, inherited=False)
        return f"{select} AND NOT EXISTS (SELECT 1 FROM {parents} AS p WHERE {join})"


def _is_local_check(part: Part | None) -> bool:
    return isinstance(part, CheckConstraint) and part.no_inherit


def _problems(change: Change) -> list[Problem]:
    """Return the ways in which existing rows could stand in the way of a change."""
    if isinstance(change.fix, Repair) and change.fix.fills:
        return []
    match change.declared:
        case Column() as column if change.live is None:
            return ["rows"] if column.is_required else []
        case Column(not_null=True) if change.aspect is Aspect.NOT_NULL:
            return ["nulls"]
        case _ if change.aspect is Aspect.NAME:
            return []
        case Index(constraint=KeyKind.PRIMARY):
            return ["nulls", "duplicates"]
        case Index() as index if index.unique or index.constraint:
            return ["duplicates"]
        case CheckConstraint(valid=True):
            return ["violations"]
        case ForeignKey(valid=True):
            return ["orphans"]
    return []
