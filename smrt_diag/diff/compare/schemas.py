"""The one comparer: two schemas in, changes out. It knows no engine."""

from collections import Counter
from typing import NamedTuple

from smrt_diag.change import Change
from smrt_diag.diff.compare.judge import Judge
from smrt_diag.diff.compare.pairs import PairComparison
from smrt_diag.diff.compare.tables import TableComparison, kind_of
from smrt_diag.diff.scope import Scope, Side
from smrt_diag.model import Name, ObjectKey, SchemaObject, Table, Unchecked
from smrt_diag.speller import Speller
from smrt_diag.text.wording import count


class Comparison(NamedTuple):
    changes: list[Change]
    unchecked: list[Unchecked]
    compared: Counter[str]


def compare(scope: Scope, speller: Speller, judge: Judge) -> Comparison:
    declared, live = scope.declared, scope.live

    def compare_pair(key: Name | ObjectKey) -> PairComparison:
        if isinstance(key, Name):
            return TableComparison(key, declared.tables[key], live.tables[key], speller, judge)
        ours, theirs = declared.objects[key], live.objects[key]
        pair = PairComparison(key, judge)
        pair.compare_traits(ours.traits, theirs.traits, _object_change(speller, ours, theirs))
        return pair

    pairs = judge.map(compare_pair, _unequal_pairs(declared, live))
    changes = [change for pair in pairs for change in pair.changes]
    for key, table in declared.tables.items():
        if key not in live.tables:
            changes.append(_table_change(speller, table, missing=True))
    for key, table in live.tables.items():
        if key not in declared.tables:
            changes.append(_table_change(speller, table, missing=False))
    changes += _unpaired_objects(speller, declared, live)
    unchecked = [gap for pair in pairs for gap in pair.unchecked]
    return Comparison(changes, unchecked, _count_parts(declared))


def _unequal_pairs(declared: Side, live: Side) -> list[Name | ObjectKey]:
    tables = (key for key, ours in declared.tables.items() if _differs(ours, live.tables.get(key)))
    objects = (k for k, o in declared.objects.items() if live.objects.get(k, o).traits != o.traits)
    return [*tables, *objects]


def _differs(ours: Table, theirs: Table | None) -> bool:
    return theirs is not None and theirs is not ours and theirs != ours


def _table_change(speller: Speller, table: Table, *, missing: bool) -> Change:
    name = speller.live.display(table.name)
    size = count(len(table.columns), "column") if table.columns else "a table"
    if missing:
        return Change("table", name, name, table, declared_table=table, expected=size)
    return Change("table", name, name, live=table, live_table=table, actual=size, drift=False)


def _object_change(
    speller: Speller, declared: SchemaObject | None, live: SchemaObject | None
) -> Change:
    subject = declared or live
    assert subject is not None
    display = speller.live.display
    name = subject.name.name if subject.table else display(subject.name)
    if subject.detail and not subject.table:
        name += subject.detail if subject.detail[0] == "(" else f"({subject.detail})"
    return Change(subject.kind, display(subject.table or subject.name), name, declared, live)


def _unpaired_objects(speller: Speller, declared: Side, live: Side) -> list[Change]:
    changes = []
    for key, ours in declared.objects.items():
        if key not in live.objects:
            changes.append(change := _object_change(speller, ours, None))
            change.expected = _summary(ours)
    for key, theirs in live.objects.items():
        # A trigger or policy of an undeclared table is part of that table's note.
        owner = theirs.table and speller.dialect.key(theirs.table)
        if key not in declared.objects and (owner in declared.tables or owner not in live.tables):
            changes.append(change := _object_change(speller, None, theirs))
            change.actual, change.drift = _summary(theirs), False
    return changes


def _summary(subject: SchemaObject) -> str:
    traits = "; ".join(f"{label}: {text}" for label, text in subject.traits.items())
    return traits or subject.kind


def _count_parts(side: Side) -> Counter[str]:
    tables = side.tables.values()
    counts = Counter({"table": len(tables), "column": sum(len(t.columns) for t in tables)})
    counts.update(kind_of(index) for table in tables for index in table.indexes)
    counts["foreign key"] = sum(len(table.foreign_keys) for table in tables)
    counts["check"] = sum(len(table.checks) for table in tables)
    counts.update(key.kind for key in side.objects)
    return +counts
