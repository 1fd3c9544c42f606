"""Choosing each change's SQL or the reason for none, and the order in which it can run."""

from collections.abc import Callable
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from smrt_diag.change import Change, PartKind
from smrt_diag.diff.repair.obstacles import Obstacles
from smrt_diag.diff.report import Step
from smrt_diag.model import (
    Aspect,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Name,
    SchemaObject,
    Table,
    Trait,
)
from smrt_diag.redact import holds_credential
from smrt_diag.sources.declared import DeclaredSource
from smrt_diag.speller import Fix, Manual, Repair, Speller, together

# Columns precede new tables, which may inherit them.
_EARLY_OBJECTS, _COLUMNS, _TABLES, _INDEXES, _CHECKS, _FOREIGN_KEYS, _LATE_OBJECTS = range(7)

_NO_DROP = Manual("Declare it, or remove it by hand once nothing needs it.")
_NO_RELAXATION = Manual("That would relax the database. Declare it as it is, or relax it by hand.")
_NO_REPLACEMENT = Manual("It cannot be changed in place. Create its replacement by hand.")
_NO_VALUE = Manual(
    "Existing rows need a value. Add the column as nullable, fill it, then make it NOT NULL."
)
_CREDENTIAL = Manual("Its SQL would hold a credential. Take it from the declared schema.")


class Planner:
    def __init__(self, speller: Speller, source: DeclaredSource) -> None:
        self.speller = speller
        self.source = source
        self.key = speller.dialect.key

    def plan(self, changes: list[Change]) -> list[Step]:
        """Sort `changes` into dependency order, give each drift its fix, and return the SQL."""
        order = self._order(changes)
        changes.sort(key=order)
        drift = [change for change in changes if change.drift]
        late_keys = [(key, change) for change in drift for key in self._late_keys(change)]
        work = [*zip(drift, drift, strict=True), *late_keys]
        obstacles = Obstacles(self.speller, drift)
        steps = []
        for change, owner in sorted(work, key=lambda pair: order(pair[0])):
            if isinstance(owner.fix, Manual):
                continue
            change.fix = self._vetted(change, obstacles)
            obstacles.record(change)
            if isinstance(change.fix, Repair):
                steps.append(Step(owner, change.fix))
                if not change.fix.statements:
                    change.note = "The SQL that adds its column adds it too."
            elif change is not owner:
                changes.append(change)
        return steps

    def _order(self, changes: list[Change]) -> Callable[[Change], tuple[int, int, str]]:
        tables = self._creation_order(changes)
        objects = {id(found): at for at, found in enumerate(self.speller.declared.objects.values())}

        def position(change: Change) -> tuple[int, int, str]:
            match change.declared:
                case Table(name=name):
                    place = tables.get(self.key(name), -1)
                case Column(generated=generated):  # after the columns that it is made from
                    place = bool(generated)
                case other:
                    place = objects.get(id(other), 0)
            return _phase(change), place, change.table

        return position

    def _creation_order(self, changes: list[Change]) -> dict[Name, int]:
        needs = {}
        for change in changes:
            if isinstance(table := change.declared, Table) and change.live is None:
                inline = () if self.speller.adds_constraints else table.foreign_keys
                earlier = [*table.parents, *(k.target for k in inline if k.target != table.name)]
                needs[self.key(table.name)] = list(map(self.key, earlier))
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError:  # only where the engine accepts a key to a table that comes later
            order = list(needs)
        return {name: position for position, name in enumerate(order)}

    def _late_keys(self, change: Change) -> list[Change]:
        """Return a new table's foreign keys, if they can wait until all tables exist."""
        table, spell = change.declared, self.speller.definition
        if not isinstance(table, Table) or change.live or not self.speller.adds_constraints:
            return []
        return [
            Change(PartKind.FOREIGN_KEY, change.table, k.name, k, None, table, expected=spell(k))
            for k in table.foreign_keys
        ]

    def _vetted(self, change: Change, obstacles: Obstacles) -> Fix:
        fix = self._fix(change)
        if isinstance(fix, Manual):
            return fix
        if any(map(holds_credential, fix.statements)):
            return _CREDENTIAL
        return obstacles.find(change, fix) or fix

    def _fix(self, change: Change) -> Fix:
        speller, table = self.speller, change.declared_table
        match change.declared, change.live:
            case None, _:
                return _NO_DROP
            case SchemaObject() as declared, SchemaObject() as live if isinstance(
                change.aspect, Trait
            ):
                return speller.alter_object(declared, live, change.aspect)
            case SchemaObject() as declared, None:
                return speller.create_object(declared)
            case Table() as declared, None:
                return speller.create_table(declared)
            case Table() as declared, _ if isinstance(change.aspect, Trait):
                return speller.set_trait(declared, change.aspect)
            case Column() as column, Column() as live_column if table:
                return self._alter_column(table, column, live_column, change.aspect)
            case Column() as column, _ if table:
                return self._add_column(table, column)
            case Index() as index, None if table:
                return speller.add_index(table, index)
            case (CheckConstraint() | ForeignKey()) as constraint, None if table:
                return speller.add_constraint(table, constraint)
        return self._alter_rule(change)

    def _alter_rule(self, change: Change) -> Fix:
        live, table = change.live, change.declared_table
        if change.aspect is Aspect.NAME:
            return Manual("Only the name differs. Rename it, or declare the live name.")
        if (
            change.aspect is Aspect.VALIDITY
            and table
            and isinstance(live, Index | CheckConstraint | ForeignKey)
        ):
            return _NO_RELAXATION if live.valid else self.speller.validate(table, live)
        return _NO_REPLACEMENT

    def _add_column(self, table: Table, column: Column) -> Fix:
        if not column.is_required:
            return self.speller.add_column(table, column)
        if not self._backfill(table, column):
            return _NO_VALUE
        nullable = self.speller.add_column(table, replace(column, not_null=False))
        return together(nullable, self._set_not_null(table, column))

    def _alter_column(
        self, table: Table, column: Column, live: Column, aspect: Aspect | Trait | None
    ) -> Fix:
        if aspect is Aspect.TYPE:
            return self.speller.change_type(table, column, live)
        if aspect is Aspect.DEFAULT:
            return self.speller.set_default(table, column) if column.default else _NO_RELAXATION
        if aspect is Aspect.NOT_NULL:
            return self._set_not_null(table, column) if column.not_null else _NO_RELAXATION
        return Manual("Changing this affects the stored values. Write the migration by hand.")

    def _backfill(self, table: Table, column: Column) -> str | None:
        return self.source.backfill(table.name.name, column.name, self.speller.dialect.name)

    def _set_not_null(self, table: Table, column: Column) -> Fix:
        fix = self.speller.set_not_null(table, column)
        if not (value := self._backfill(table, column)):
            return fix
        name, target = self.speller.quote(column.name), self.speller.qualified(table.name)
        fill = f"UPDATE {target} SET {name} = {value} WHERE {name} IS NULL"
        return together(self.speller.repair(table, fill)._replace(fills=True), fix)


def _phase(change: Change) -> int:
    match change.declared or change.live:
        case SchemaObject(after_tables=after_tables):
            return _LATE_OBJECTS if after_tables else _EARLY_OBJECTS
        case Column():
            return _COLUMNS
        case Index():
            return _INDEXES
        case CheckConstraint():
            return _CHECKS
        case ForeignKey():
            return _FOREIGN_KEYS
    return _TABLES
