"""What comparing any declared thing with its live namesake has in common."""

from dataclasses import replace

from smrt_diag.change import Change
from smrt_diag.diff.compare.judge import Judge
from smrt_diag.model import (
    ALIKE,
    DIFFERENT,
    SAME,
    Aspect,
    Name,
    ObjectKey,
    Question,
    Trait,
    Unchecked,
    Undecided,
    Verdict,
)

NONE = "(none)"


class PairComparison:
    """Collects the differences of one table or object, and what stays undecided."""

    def __init__(self, key: Name | ObjectKey, judge: Judge) -> None:
        self.key = key
        self.judge = judge
        self.changes: list[Change] = []
        self.undecided: list[tuple[Change, Unchecked]] = []  # each with what it is about

    def same(
        self, aspect: Aspect | Trait, declared: str | None, live: str | None, part: str = ""
    ) -> Verdict:
        """Compare two SQL texts. None stands for a clause that is absent."""
        if declared == live:
            return SAME
        if declared is None or live is None:
            return DIFFERENT
        return self.judge.verdict(Question(aspect, declared, live, self.key, part))

    def record(
        self, verdict: Verdict, base: Change, aspect: Aspect | Trait, expected: str, actual: str
    ) -> None:
        """Keep a difference, or the doubt about one, in an aspect of the subject of `base`."""
        if isinstance(verdict, Undecided):
            self.undecided.append((base, Unchecked(base.subject, f"{aspect}: {verdict.reason}")))
        elif verdict is not SAME:
            change = replace(base, aspect=aspect, expected=expected, actual=actual)
            change.drift = base.drift and verdict is not ALIKE
            self.changes.append(change)

    def compare_traits(
        self, declared: dict[Trait, str], live: dict[Trait, str], base: Change
    ) -> None:
        for trait in declared | live:
            ours, theirs = declared.get(trait, ""), live.get(trait, "")
            if trait in declared or trait.if_undeclared == "drift":
                verdict = self.same(trait, ours, theirs)
            else:
                verdict = ALIKE if trait.if_undeclared == "note" else SAME
            self.record(verdict, base, trait, ours or NONE, theirs or NONE)
