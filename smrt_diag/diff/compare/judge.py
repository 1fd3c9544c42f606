"""Asking the engine, in bulk, whether differing texts mean the same."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from smrt_diag.model import Question, Undecided, Verdict

Item = TypeVar("Item")
Result = TypeVar("Result")


class Judge:
    """Answers from verdicts already given, and collects the questions that have none yet."""

    def __init__(self, settle: Callable[[Sequence[Question]], list[Verdict]]) -> None:
        self._settle = settle
        self._verdicts: dict[Question, Verdict] = {}
        self._open: dict[Question, None] = {}
        self._asked = 0

    def verdict(self, question: Question) -> Verdict:
        known = self._verdicts.get(question)
        if known is None:
            self._open[question] = None
            self._asked += 1
            # Most first guesses hold. After a wrong one, all other pairings are asked at once.
            return not self._verdicts
        return known

    def map(self, compare: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Compare each item, repeating it until it has met no open question."""
        results: dict[int, Result] = {}
        pending = list(range(len(items)))
        while pending:
            unsettled = []
            for position in pending:
                asked = self._asked
                results[position] = compare(items[position])
                if self._asked != asked:
                    unsettled.append(position)
            if self._open:
                questions, self._open = list(self._open), {}
                self._verdicts.update(zip(questions, self._settle(questions), strict=True))
            pending = unsettled
        return list(results.values())


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """Parts are the same if all of their texts are; one sure difference outweighs any doubt."""
    if any(verdict is False for verdict in verdicts):
        return False
    return next((verdict for verdict in verdicts if isinstance(verdict, Undecided)), True)
