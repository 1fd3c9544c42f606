"""Comparing one table's columns, indexes and constraints."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from smrt_diag.change import Change
from smrt_diag.diff.compare.judge import Judge, combined
from smrt_diag.diff.compare.pairs import NONE, PairComparison
from smrt_diag.model import Check, Column, ForeignKey, Index, Name, Table, Verdict
from smrt_diag.speller import Speller

Rule = Index | Check | ForeignKey
R = TypeVar("R", Index, Check, ForeignKey)

_NUMBERED_NAME = re.compile(r"(.*_(?:idx|key|check|fkey|excl))\d+")
_CONSTRAINT_KINDS = {
    None: "index",
    "PRIMARY KEY": "primary key",
    "UNIQUE": "unique constraint",
    "EXCLUDE": "exclusion constraint",
}


def kind_of(part: Column | Rule) -> str:
    if isinstance(part, Index):
        return _CONSTRAINT_KINDS[part.constraint]
    if isinstance(part, Column):
        return "column"
    return "check" if isinstance(part, Check) else "foreign key"


def is_required(column: Column) -> bool:
    """Say whether an insert fails unless it gives the column a value."""
    return column.not_null and not (column.default or column.numbering or column.generated)


def _can_reject_writes(part: Column | Rule) -> bool:
    if isinstance(part, Column):
        return is_required(part)
    return not isinstance(part, Index) or part.unique or part.constraint is not None


class TableComparison(PairComparison):
    def __init__(self, key: Name, declared: Table, live: Table, speller: Speller, judge: Judge):
        super().__init__(key, judge)
        self.declared, self.live, self.speller = declared, live, speller
        self.fold = speller.dialect.fold
        self.label = speller.live.display(declared.name)
        whole = Change("table", self.label, self.label, declared, live, declared, live)
        self.compare_traits(declared.traits, live.traits, whole)
        if declared.columns != live.columns:
            self._compare_columns()
        self._compare_rules(declared.indexes, live.indexes, self._same_index)
        self._compare_rules(declared.checks, live.checks, self._same_check)
        self._compare_rules(declared.foreign_keys, live.foreign_keys, self._same_foreign_key)

    def _change(self, declared: Column | Rule | None, live: Column | Rule | None) -> Change:
        subject = declared or live
        assert subject is not None
        name = subject.name or (live.name if live else "") or self._stand_in_name(subject)
        return Change(kind_of(subject), self.label, name, declared, live, self.declared, self.live)

    def _stand_in_name(self, part: Column | Rule) -> str:
        if isinstance(part, Index):
            return f"({', '.join(key.column or 'expression' for key in part.keys)})"
        return f"({', '.join(part.columns)})" if isinstance(part, ForeignKey) else "(unnamed)"

    def _describe(self, part: Column | Rule) -> str:
        if isinstance(part, Column):
            return self.speller.column_definition(part) or "(no type)"
        return self.speller.definition(part) + ("" if part.valid else " NOT VALID")

    def _unpaired(self, missing: Iterable[Column | Rule], extra: Iterable[Column | Rule]) -> None:
        for part in missing:
            self.changes.append(change := self._change(part, None))
            change.expected = self._describe(part)
        for part in extra:
            self.changes.append(change := self._change(None, part))
            change.actual, change.drift = self._describe(part), _can_reject_writes(part)

    def _compare_columns(self) -> None:
        declared, live = self.declared.columns, self.live.columns
        for key, column in declared.items():
            if live.get(key, column) != column:
                self._compare_column(key, column, live[key])
        self._unpaired(
            (column for key, column in declared.items() if key not in live),
            (column for key, column in live.items() if key not in declared),
        )

    def _compare_column(self, key: str, ours: Column, theirs: Column) -> None:
        def check(aspect: str, verdict: Verdict, show: Callable[[Column], str | None]) -> None:
            if verdict is not True:
                change = self._change(ours, theirs)
                self.record(verdict, change, aspect, show(ours) or NONE, show(theirs) or NONE)

        check("type", self.same("type", ours.type, theirs.type, key), lambda c: c.type)
        collations = ours.collation or "", theirs.collation or ""
        check("collation", self.same("collation", *collations, key), lambda c: c.collation)
        if ours.numbering != theirs.numbering:
            check("numbering", False, _value_source)
        elif (ours.generated is None) != (theirs.generated is None):
            check("generated", False, _value_source)
        else:
            generated = self.same("generated", ours.generated, theirs.generated, key)
            check("generated", generated, _value_source)
            check("default", self.same("default", ours.default, theirs.default, key), _value_source)
            check("options", ours.extra == theirs.extra, lambda c: c.extra)
        check("not null", ours.not_null == theirs.not_null, _nullability)

    def _compare_rules(
        self, declared: list[R], live: list[R], same: Callable[[R, R], Verdict]
    ) -> None:
        """Pair by a name that somebody chose, then by structure, then by a generated name."""
        if declared == live:
            return
        missing, extra = list(declared), list(live)
        # Which of t_a_idx and t_a_idx1 is which depends on the order of creation.
        numbered = {m[1] for rule in declared + live if (m := _NUMBERED_NAME.fullmatch(rule.name))}

        def has_chosen_name(rule: R) -> bool:
            return rule.named and rule.name.rstrip("0123456789") not in numbered

        def pair_up(matches: Callable[[R, R], bool]) -> None:
            for ours in list(missing):
                theirs = next((other for other in extra if matches(ours, other)), None)
                if theirs is not None:
                    missing.remove(ours)
                    extra.remove(theirs)
                    self._compare_rule(ours, theirs, same(ours, theirs), live)

        pair_up(lambda a, b: self._same_name(a, b) and same(a, b) is True)
        pair_up(lambda a, b: self._same_name(a, b) and has_chosen_name(a))
        pair_up(lambda a, b: not a.named and same(a, b) is True)
        pair_up(lambda a, b: same(a, b) is True)
        pair_up(lambda a, b: self._same_name(a, b) and a.named)
        pair_up(lambda a, b: same(a, b) is not False)
        pair_up(lambda a, b: self._same_name(a, b) or self._same_role(a, b))
        self._unpaired(missing, extra)

    def _compare_rule(self, ours: Rule, theirs: Rule, same: Verdict, live: Sequence[Rule]) -> None:
        if same is not True or ours.valid != theirs.valid:
            aspect = "validity" if same is True else "definition"
            texts = self._describe(ours), self._describe(theirs)
            self.record(same is not True and same, self._change(ours, theirs), aspect, *texts)
        elif ours.named and theirs.named and not any(self._same_name(ours, r) for r in live):
            self.record(False, self._change(ours, theirs), "name", ours.name, theirs.name)
            # Statements name an index, but only error messages name most constraints.
            self.changes[-1].drift = kind_of(ours) == kind_of(theirs) == "index"
            self.changes[-1].renamed_from = theirs.name
        elif kind_of(ours) != kind_of(theirs) and self.speller.adds_constraints:
            self.record(False, self._change(ours, theirs), "form", kind_of(ours), kind_of(theirs))
            self.changes[-1].drift = False

    def _same_name(self, ours: Rule, theirs: Rule) -> bool:
        return bool(ours.name) and self.fold(ours.name) == self.fold(theirs.name)

    def _same_names(self, ours: Sequence[str], theirs: Sequence[str]) -> bool:
        return ours == theirs or list(map(self.fold, ours)) == list(map(self.fold, theirs))

    def _same_role(self, ours: Rule, theirs: Rule) -> bool:
        """Say whether two differing rules are evidently one that was changed."""
        if isinstance(ours, ForeignKey) and isinstance(theirs, ForeignKey):
            return self._same_names(ours.columns, theirs.columns)
        if isinstance(ours, Index) and isinstance(theirs, Index) and ours.constraint:
            return ours.constraint == theirs.constraint and (
                ours.constraint == "PRIMARY KEY" or self._same_key_columns(ours, theirs)
            )
        if (
            isinstance(ours, Check)
            and isinstance(theirs, Check)
            and not (ours.named or theirs.named)
        ):
            return self._columns_in(ours) == self._columns_in(theirs)
        return False

    def _columns_in(self, check: Check) -> set[str]:
        return self.live.columns.keys() & re.findall(r"\w+", self.fold(check.expression))

    def _same_key_columns(self, ours: Index, theirs: Index) -> bool:
        return self._same_names(
            [key.column or "" for key in ours.keys], [key.column or "" for key in theirs.keys]
        )

    def _same_index(self, ours: Index, theirs: Index) -> Verdict:
        if ours == theirs:
            return True
        if (
            _index_flags(ours) != _index_flags(theirs)
            or not self._same_key_columns(ours, theirs)
            or not self._same_names(sorted(ours.include), sorted(theirs.include))
        ):
            return False
        verdicts = [self.same("predicate", ours.where, theirs.where)]
        for a, b in zip(ours.keys, theirs.keys, strict=True):
            verdicts.append(self.same("key", a.expression, b.expression))
            verdicts.append(self.same("key options", a.options, b.options, theirs.name))
        return combined(verdicts)

    def _same_check(self, ours: Check, theirs: Check) -> Verdict:
        return ours.extra == theirs.extra and self.same("check", ours.expression, theirs.expression)

    def _same_foreign_key(self, ours: ForeignKey, theirs: ForeignKey) -> Verdict:
        if not (ours.target_columns and theirs.target_columns):
            ours, theirs = replace(ours, target_columns=()), replace(theirs, target_columns=())
        return self._foreign_key_meaning(ours) == self._foreign_key_meaning(theirs)

    def _foreign_key_meaning(self, key: ForeignKey) -> tuple[object, ...]:
        return (
            sorted(map(self.fold, key.columns)),
            set(zip(map(self.fold, key.columns), map(self.fold, key.target_columns), strict=False)),
            self.speller.dialect.key(key.target),
            key.on_delete,
            key.on_update,
            key.match,
            key.extra,
        )


def _index_flags(index: Index) -> tuple[object, ...]:
    # A unique constraint and a unique index enforce the same thing.
    role = None if index.constraint == "UNIQUE" else index.constraint
    return role, index.unique, index.method, index.nulls_not_distinct, index.extra


def _value_source(column: Column) -> str:
    if column.generated:
        return f"GENERATED ALWAYS AS ({column.generated})"
    return column.numbering or (f"DEFAULT {column.default}" if column.default else "(no default)")


def _nullability(column: Column) -> str:
    return "NOT NULL" if column.not_null else "NULL"
