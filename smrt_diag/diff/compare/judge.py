"""Asking the engine, in bulk, whether differing texts mean the same."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from smrt_diag.model import DIFFERENT, SAME, Question, Undecided, Verdict

Item = TypeVar("Item")
Result = TypeVar("Result")


class Judge:
    """Lets a comparison ask one question at a time, while the engine gets them in a few batches.

    A new question is noted and answered with a guess. `map` then settles all noted questions, and
    repeats each comparison that relied on a guess.
    """

    def __init__(self, settle: Callable[[Sequence[Question]], list[Verdict]]) -> None:
        self._settle = settle
        self._verdicts: dict[Question, Verdict] = {}
        self._open: list[Question] = []

    def verdict(self, question: Question) -> Verdict:
        """Return the engine's verdict if it has given one, and else a guess."""
        known = self._verdicts.get(question)
        if known is not None:
            return known
        self._open.append(question)
        # Most first guesses of SAME hold. After a wrong one, guessing DIFFERENT makes the
        # comparison try every other pairing, so that the next batch has them all.
        is_first_round = not self._verdicts
        return SAME if is_first_round else DIFFERENT

    def map(self, compare: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return `compare(item)` for each item, none of which rests on a guess."""
        results: dict[int, Result] = {}
        pending = list(range(len(items)))
        while pending:
            guessed = []
            for position in pending:
                open_before = len(self._open)
                results[position] = compare(items[position])
                if len(self._open) > open_before:
                    guessed.append(position)
            self._settle_open_questions()
            pending = guessed
        return list(results.values())

    def _settle_open_questions(self) -> None:
        questions, self._open = list(dict.fromkeys(self._open)), []
        if questions:
            self._verdicts.update(zip(questions, self._settle(questions), strict=True))


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """Parts are the same if all of their texts are; one sure difference outweighs any doubt."""
    if DIFFERENT in verdicts:
        return DIFFERENT
    return next((verdict for verdict in verdicts if isinstance(verdict, Undecided)), SAME)
