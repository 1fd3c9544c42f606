"""Comparing one table's columns, indexes and constraints."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from smrt_diag.change import Change, PartKind, kind_of
from smrt_diag.diff.compare.judge import Judge
from smrt_diag.diff.compare.pairs import NONE, PairComparison
from smrt_diag.diff.compare.rules import Likeness, Pairing, R
from smrt_diag.model import (
    DIFFERENT,
    SAME,
    Aspect,
    Column,
    ForeignKey,
    Index,
    Name,
    Rule,
    Table,
    Verdict,
    decided,
)
from smrt_diag.speller import Speller


class TableComparison(PairComparison):
    """The differences between a declared table and its live namesake."""

    def __init__(self, key: Name, declared: Table, live: Table, speller: Speller, judge: Judge):
        super().__init__(key, judge)
        self.declared, self.live, self.speller = declared, live, speller
        self.likeness = likeness = Likeness(self, speller.dialect, live)
        self.label = speller.live.display(declared.name)
        whole = Change(PartKind.TABLE, self.label, self.label, declared, live, declared, live)
        self.compare_traits(declared.traits, live.traits, whole)
        if declared.columns != live.columns:
            self._compare_columns()
        self._compare_rules(declared.indexes, live.indexes, likeness.same_index)
        self._compare_rules(declared.checks, live.checks, likeness.same_check)
        self._compare_rules(declared.foreign_keys, live.foreign_keys, likeness.same_foreign_key)

    def _compare_columns(self) -> None:
        declared, live = self.declared.columns, self.live.columns
        for key, column in declared.items():
            if key in live and live[key] != column:
                self._compare_column(key, column, live[key])
        self._record_unpaired(
            missing=(column for key, column in declared.items() if key not in live),
            extra=(column for key, column in live.items() if key not in declared),
        )

    def _compare_column(self, key: str, ours: Column, theirs: Column) -> None:
        for aspect, verdict in self._column_verdicts(key, ours, theirs).items():
            if verdict is not SAME:
                expected, actual = self._show(ours, aspect), self._show(theirs, aspect)
                self.record(verdict, self._change(ours, theirs), aspect, expected, actual)

    def _column_verdicts(self, key: str, ours: Column, theirs: Column) -> dict[Aspect, Verdict]:
        verdicts: dict[Aspect, Verdict] = {}

        def compare_texts(aspect: Aspect, declared: str | None, live: str | None) -> None:
            verdicts[aspect] = self.same(aspect, declared, live, key)

        compare_texts(Aspect.TYPE, ours.type, theirs.type)
        compare_texts(Aspect.COLLATION, ours.collation or "", theirs.collation or "")
        # Values that come from another kind of source are one difference, not several.
        if ours.numbering != theirs.numbering:
            verdicts[Aspect.NUMBERING] = DIFFERENT
        elif (ours.generated is None) != (theirs.generated is None):
            verdicts[Aspect.GENERATED] = DIFFERENT
        else:
            compare_texts(Aspect.GENERATED, ours.generated, theirs.generated)
            compare_texts(Aspect.DEFAULT, ours.default, theirs.default)
            same_options = ours.stored == theirs.stored and ours.on_null is theirs.on_null
            verdicts[Aspect.OPTIONS] = decided(same_options)
        verdicts[Aspect.NOT_NULL] = decided(ours.not_null == theirs.not_null)
        return verdicts

    def _show(self, column: Column, aspect: Aspect) -> str:
        """Return the text with which a report shows one aspect of a column."""
        match aspect:
            case Aspect.TYPE:
                return column.type or NONE
            case Aspect.COLLATION:
                return column.collation or NONE
            case Aspect.OPTIONS:
                return self.speller.column_options(column) or NONE
            case Aspect.NOT_NULL:
                return "NOT NULL" if column.not_null else "NULL"
        return _value_source(column)

    def _compare_rules(
        self, declared: list[R], live: list[R], same: Callable[[R, R], Verdict]
    ) -> None:
        if declared == live:
            return
        pairing = Pairing(declared, live, same, self.likeness)
        for ours, theirs in pairing.pairs:
            self._compare_rule(ours, theirs, same(ours, theirs), live)
        first_unpaired = len(self.changes)
        self._record_unpaired(pairing.missing, pairing.extra)
        for change in self.changes[first_unpaired:]:
            if self._repeats_paired_key(change, pairing):
                change.drift, change.note = False, "An equal foreign key is on both sides."

    def _repeats_paired_key(self, change: Change, pairing: Pairing[R]) -> bool:
        """Say whether an unpaired foreign key says no more than one that both sides have."""
        key = change.declared or change.live
        if not isinstance(key, ForeignKey):
            return False
        return any(
            all(
                isinstance(other, ForeignKey) and self.likeness.same_foreign_key(key, other) is SAME
                for other in pair
            )
            for pair in pairing.pairs
        )

    def _compare_rule(
        self, ours: Rule, theirs: Rule, meaning: Verdict, live: Sequence[Rule]
    ) -> None:
        """Record the gravest difference of two paired rules. `live` is all of their kind."""
        if meaning is not SAME:
            texts = self._describe(ours), self._describe(theirs)
            self.record(meaning, self._change(ours, theirs), Aspect.DEFINITION, *texts)
        elif _state(ours) != _state(theirs):
            texts = _state(ours), _state(theirs)
            self.record(DIFFERENT, self._change(ours, theirs), Aspect.STATE, *texts)
        elif ours.valid != theirs.valid:
            texts = self._describe(ours), self._describe(theirs)
            self.record(DIFFERENT, self._change(ours, theirs), Aspect.VALIDITY, *texts)
        elif ours.named and theirs.named and not self._has_namesake(ours, chain([theirs], live)):
            change = self._change(ours, theirs)
            # Statements name an index, but only error messages name most constraints.
            change.drift = kind_of(ours) is PartKind.INDEX and kind_of(theirs) is PartKind.INDEX
            change.renamed_from = theirs.name
            self.record(DIFFERENT, change, Aspect.NAME, ours.name, theirs.name)
        elif self.speller.adds_constraints and kind_of(ours) is not kind_of(theirs):
            change = self._change(ours, theirs)
            change.drift = False
            self.record(DIFFERENT, change, Aspect.FORM, str(kind_of(ours)), str(kind_of(theirs)))

    def _has_namesake(self, ours: Rule, live: Iterable[Rule]) -> bool:
        return any(self.likeness.same_name(ours, other) for other in live)

    def _record_unpaired(
        self, missing: Iterable[Column | Rule], extra: Iterable[Column | Rule]
    ) -> None:
        for part in missing:
            change = self._change(part, None)
            change.expected = self._describe(part)
            self.changes.append(change)
        for part in extra:
            change = self._change(None, part)
            change.actual, change.drift = self._describe(part), _can_reject_writes(part)
            self.changes.append(change)

    def _change(self, declared: Column | Rule | None, live: Column | Rule | None) -> Change:
        subject = declared or live
        assert subject is not None
        name = subject.name or (live.name if live else "") or _stand_in_name(subject)
        return Change(kind_of(subject), self.label, name, declared, live, self.declared, self.live)

    def _describe(self, part: Column | Rule) -> str:
        if isinstance(part, Column):
            return self.speller.column_definition(part) or "(no type)"
        return self.speller.definition(part) + ("" if part.valid else " NOT VALID")


def _state(rule: Rule) -> str:
    is_disabled = isinstance(rule, ForeignKey) and rule.disabled
    return "its triggers are disabled" if is_disabled else "its triggers are enabled"


def _can_reject_writes(part: Column | Rule) -> bool:
    if isinstance(part, Column):
        return part.is_required
    if isinstance(part, Index):
        return part.unique or part.constraint is not None
    return True


def _stand_in_name(part: Column | Rule) -> str:
    if isinstance(part, Index):
        return f"({', '.join(key.column or 'expression' for key in part.keys)})"
    return f"({', '.join(part.columns)})" if isinstance(part, ForeignKey) else "(unnamed)"


def _value_source(column: Column) -> str:
    """Say where the column's value comes from when an insert gives none."""
    if column.generated:
        return f"GENERATED ALWAYS AS ({column.generated})"
    if column.numbering:
        return str(column.numbering)
    return f"DEFAULT {column.default}" if column.default else "(no default)"
