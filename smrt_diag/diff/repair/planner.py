"""Choosing each change's SQL, or the reason why it gets none."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from smrt_diag.change import Change, Grant, Ownership, PartKind, Remark
from smrt_diag.diff.disclosure import Disclosure
from smrt_diag.diff.repair.companions import Companions
from smrt_diag.diff.repair.needs import Needs
from smrt_diag.diff.repair.obstacles import Obstacles
from smrt_diag.diff.repair.order import Task, in_order
from smrt_diag.diff.repair.transactions import in_transactions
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
from smrt_diag.sources.declared import DeclaredSource
from smrt_diag.speller import Fix, Manual, Repair, Speller, together

_NO_DROP = Manual("Declare it, or remove it by hand once nothing needs it.")
_LEFT_BY_A_BUILD = Manual("Its build failed, or is under way. If it failed, remove it by hand.")
_NO_RELAXATION = Manual("That would relax the database. Declare it as it is, or relax it by hand.")
_NO_REPLACEMENT = Manual("It cannot be changed in place. Create its replacement by hand.")
_NO_VALUE = Manual(
    "Existing rows need a value. Add the column as nullable, fill it, then make it NOT NULL."
)


class _Proposal(NamedTuple):
    change: Change
    owner: Change  # as in a `Task`
    repair: Repair
    follows: tuple[Change, ...]


class Planner:
    """Decides what may be proposed. How it is written is up to the dialect's `Speller`."""

    def __init__(self, speller: Speller, source: DeclaredSource) -> None:
        self.speller = speller
        self.source = source
        self.disclosure = Disclosure(source, speller)

    def plan(self, changes: list[Change], unseen: Sequence[Change] = ()) -> list[Step]:
        """Return the SQL in the order in which it can run.

        Gives each drift its `fix`, and sorts `changes` into that order. A new table's foreign key
        that gets no SQL is appended as a change of its own. `unseen` differences get no SQL.
        """
        needs = Needs(self.speller)
        tasks = in_order(self._tasks(changes, needs), self.speller, needs)
        changes[:] = [task.change for task in tasks if task.change is task.owner]
        tasks = [task for task in tasks if task.change.drift]
        rules = Companions(self.speller, needs, [*changes, *unseen])
        companions = {id(task.change): rules.of(task.change) for task in tasks}
        withheld = {id(task.change): rules.refusal(task.change) for task in tasks}
        proposed = self._choose_fixes(tasks, needs, withheld)
        # Withholding one repair can stop others from running, or from being safe.
        while _withhold_the_unsafe(proposed, companions, withheld):
            proposed = self._choose_fixes(tasks, needs, withheld)
        for change, owner, *_ in tasks:
            key = change.declared
            if isinstance(change.fix, Manual) and change is not owner and isinstance(key, Rule):
                change.expected = self.speller.definition(key)
                changes.append(change)
            elif isinstance(change.fix, Repair) and not change.fix.statements:
                change.note = "The SQL that adds its column adds it too."
        return self._steps(proposed, companions, needs)

    def plan_anew(self, changes: list[Change]) -> list[Step]:
        """As `plan`, for changes that make a whole schema in a new database.

        No app uses it and nothing needs a foreign key, so most of `plan`'s care is spared. But what
        gets no SQL can make other things fail or unsafe, and then `plan` decides.
        """
        needs = Needs(self.speller)
        tasks = [Task(change, change, needs.of(change)) for change in changes]
        proposed = self._choose_fixes(in_order(tasks, self.speller, needs), needs, {})
        if len(proposed) < len(tasks):
            return self.plan(changes)
        steps = [Step(proposal.owner, proposal.repair) for proposal in proposed]
        tables = self.speller.declared.tables
        for change in changes:
            for key in self._late_keys(change):
                fix = self._fix(key)
                has_target = isinstance(key.declared, ForeignKey) and key.declared.target in tables
                if isinstance(fix, Manual) or not has_target:
                    return self.plan(changes)
                if self.disclosure.refusal(key, fix.statements):
                    return self.plan(changes)
                steps.append(Step(change, fix))
        return steps

    def _choose_fixes(
        self, tasks: list[Task], needs: Needs, withheld: dict[int, Manual | None]
    ) -> list[_Proposal]:
        """Give each task its fix, in order, and return those that have SQL."""
        # A speller remembers the repairs that it has given.
        self.speller = self.speller.dialect.speller(self.speller.declared, self.speller.live)
        obstacles = Obstacles(self.speller, needs, [task.owner for task in tasks])
        for task in tasks:
            task.change.fix = None
        proposed = []
        for task in tasks:
            change = task.change
            if isinstance(task.owner.fix, Manual):
                continue
            change.fix = withheld.get(id(change)) or self._vetted_fix(task, obstacles)
            obstacles.record(change)
            if isinstance(change.fix, Repair):
                proposed.append(_Proposal(change, task.owner, change.fix, task.follows))
        return proposed

    def _steps(
        self, proposed: list[_Proposal], companions: dict[int, list[Change]], needs: Needs
    ) -> list[Step]:
        # What must be committed first needs nothing itself, and must split no transaction.
        proposed = sorted(proposed, key=lambda proposal: not proposal.repair.commits)
        places = {id(proposal.change): place for place, proposal in enumerate(proposed)}
        steps = []
        for place, (change, owner, repair, follows) in enumerate(proposed):
            bound = []
            for other in companions[id(change)]:
                # A statement that fails without its companion needs no transaction to stop it.
                names = needs.provided_by(other.declared, other.declared_table)
                if other.live is not None or set(names).isdisjoint(repair.needs):
                    bound.append(places[id(other)])
            others = (*follows, *companions[id(change)])
            awaited = (places.get(id(other), place) for other in others)
            earlier = tuple(other for other in awaited if other < place)
            guarded = repair._replace(done=self.speller.done_condition(change))
            steps.append(Step(owner, guarded, earlier, tuple(bound)))
        return in_transactions(steps, self.speller.transaction)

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
            Change(PartKind.FOREIGN_KEY, change.table, key.name, key, declared_table=table)
            for key in table.foreign_keys
        ]

    def _vetted_fix(self, task: Task, obstacles: Obstacles) -> Fix:
        """Return a task's SQL, unless that would leak a secret or fail."""
        fix = self._fix(task.change)
        if isinstance(fix, Manual):
            return fix
        if refusal := self.disclosure.refusal(task.change, fix.statements):
            return refusal
        repair = fix._replace(needs=task.needs) if task.needs else fix
        return obstacles.find(task.change, repair) or repair

    def _fix(self, change: Change) -> Fix:
        speller, table = self.speller, change.declared_table
        match change.declared, change.live:
            case None, Index(valid=False):
                return _LEFT_BY_A_BUILD
            case None, _:
                return _NO_DROP
            case Grant() as grant, _:
                return speller.set_privileges(grant)
            case Ownership(), _:
                return Manual(
                    "Its present owner would lose all rights to it. Hand it over yourself."
                )
            case Remark(), _:
                return Manual("Set it by hand.")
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
        declared, live, table = change.declared, change.live, change.declared_table
        if change.aspect is Aspect.NAME:
            return Manual("Only the name differs. Rename it, or declare the live name.")
        if change.aspect is Aspect.STATE:
            return Manual("Rows written while it was off may break it. Check them, then enable it.")
        if isinstance(declared, Index) and isinstance(live, Index) and table:
            adoption = self.speller.adopt_index(table, declared, live)
            if adoption is not None:
                return adoption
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
        return together(Repair((fill,), fills=True), fix)


def _withhold_the_unsafe(
    proposed: list[_Proposal],
    companions: dict[int, list[Change]],
    withheld: dict[int, Manual | None],
) -> bool:
    """Add to `withheld` each proposal with a companion that gets no SQL. Say if there was one."""
    with_sql = {id(proposal.change) for proposal in proposed}
    for change, *_ in proposed:
        for other in companions[id(change)]:
            if id(other) not in with_sql:
                withheld[id(change)] = Manual(
                    f"It is only safe once the {other.subject} is as declared."
                    if other.declared
                    else f"It is not safe beside the undeclared {other.subject}."
                )
                with_sql.remove(id(change))
                break
    return len(with_sql) < len(proposed)
