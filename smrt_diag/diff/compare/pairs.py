"""What comparing any declared thing with its live namesake has in common."""

from dataclasses import replace

from smrt_diag.change import Change
from smrt_diag.diff.compare.judge import Judge
from smrt_diag.model import Name, ObjectKey, Question, Unchecked, Undecided, Verdict

NONE = "(none)"


class PairComparison:
    """Collects the differences of one table or object, and what stays undecided."""

    def __init__(self, key: Name | ObjectKey, judge: Judge) -> None:
        self.key = key
        self.judge = judge
        self.changes: list[Change] = []
        self.unchecked: list[Unchecked] = []

    def same(self, aspect: str, declared: str | None, live: str | None, part: str = "") -> Verdict:
        """Compare SQL texts, of which None is the absent one."""
        if declared == live:
            return True
        if declared is None or live is None:
            return False
        return self.judge.verdict(Question(aspect, declared, live, self.key, part))

    def record(self, verdict: Verdict, change: Change, aspect: str, ours: str, theirs: str) -> None:
        """Keep a difference, or the doubt about one, in an aspect of `change`'s subject."""
        if isinstance(verdict, Undecided):
            self.unchecked.append(Unchecked(change.subject, f"{aspect}: {verdict.reason}"))
        elif not verdict:
            self.changes.append(replace(change, aspect=aspect, expected=ours, actual=theirs))

    def compare_traits(self, declared: dict[str, str], live: dict[str, str], base: Change) -> None:
        for label in declared | live:
            ours, theirs = declared.get(label, ""), live.get(label, "")
            self.record(self.same(label, ours, theirs), base, label, ours or NONE, theirs or NONE)
