"""Choosing each change's SQL, or the reason why it gets none."""

from dataclasses import replace

from smrt_diag.change import Change, PartKind
from smrt_diag.diff.repair.needs import Needs
from smrt_diag.diff.repair.obstacles import Obstacles
from smrt_diag.diff.repair.order import Task, in_order
from smrt_diag.diff.report import Step
from smrt_diag.model import (
    Aspect,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Rule,
    SchemaObject,
    Table,
    Trait,
)
from smrt_diag.redact import holds_credential
from smrt_diag.sources.declared import DeclaredSource
from smrt_diag.speller import Fix, Manual, Repair, Speller, together

_NO_DROP = Manual("Declare it, or remove it by hand once nothing needs it.")
_NO_RELAXATION = Manual("That would relax the database. Declare it as it is, or relax it by hand.")
_NO_REPLACEMENT = Manual("It cannot be changed in place. Create its replacement by hand.")
_NO_VALUE = Manual(
    "Existing rows need a value. Add the column as nullable, fill it, then make it NOT NULL."
)
_CREDENTIAL = Manual("Its SQL would hold a credential. Take it from the declared schema.")


class Planner:
    """Decides what may be proposed. How it is written is up to the dialect's `Speller`."""

    def __init__(self, speller: Speller, source: DeclaredSource) -> None:
        self.speller = speller
        self.source = source

    def plan(self, changes: list[Change]) -> list[Step]:
        """Return the SQL in the order in which it can run.

        Gives each drift its `fix`, and sorts `changes` into that order. A new table's foreign key
        that gets no SQL is appended as a change of its own.
        """
        needs = Needs(self.speller)
        tasks = in_order(self._tasks(changes, needs), self.speller, needs)
        changes[:] = [task.change for task in tasks if task.change is task.owner]
        obstacles = Obstacles(self.speller, needs, [change for change in changes if change.drift])
        steps = []
        for task in tasks:
            change, owner = task.change, task.owner
            if not change.drift or isinstance(owner.fix, Manual):
                continue
            change.fix = self._vetted_fix(task, obstacles)
            obstacles.record(change)
            if isinstance(change.fix, Repair):
                steps.append(Step(owner, change.fix))
                if not change.fix.statements:
                    change.note = "The SQL that adds its column adds it too."
            elif change is not owner:
                changes.append(change)
        return steps

    def _tasks(self, changes: list[Change], needs: Needs) -> list[Task]:
        tasks = [Task(change, change, needs.of(change)) for change in changes]
        for change in changes:
            tasks += (Task(key, change, needs=()) for key in self._late_keys(change))
        return tasks

    def _late_keys(self, change: Change) -> list[Change]:
        """Return a new table's foreign keys, if they can wait until all tables exist."""
        table = change.declared
        if not (change.drift and isinstance(table, Table) and change.live is None):
            return []
        if not self.speller.adds_constraints:
            return []
        return [
            Change(
                PartKind.FOREIGN_KEY,
                change.table,
                key.name,
                declared=key,
                declared_table=table,
                expected=self.speller.definition(key),
            )
            for key in table.foreign_keys
        ]

    def _vetted_fix(self, task: Task, obstacles: Obstacles) -> Fix:
        """Return a task's SQL, unless that would leak a secret or fail."""
        fix = self._fix(task.change)
        if isinstance(fix, Manual):
            return fix
        if any(map(holds_credential, fix.statements)):
            return _CREDENTIAL
        repair = fix._replace(needs=task.needs)
        return obstacles.find(task.change, repair) or repair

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
        if change.aspect is Aspect.VALIDITY and table and isinstance(live, Rule):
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
        """Return the value that the source gives to rows which lack one, if any."""
        return self.source.backfill(table.name.name, column.name, self.speller.dialect.name)

    def _set_not_null(self, table: Table, column: Column) -> Fix:
        fix = self.speller.set_not_null(table, column)
        if not (value := self._backfill(table, column)):
            return fix
        name, target = self.speller.quote(column.name), self.speller.qualified(table.name)
        fill = f"UPDATE {target} SET {name} = {value} WHERE {name} IS NULL"
        return together(self.speller.repair(table, fill)._replace(fills=True), fix)
