"""Putting steps that are only safe together into one transaction."""

from collections.abc import Iterable, Iterator

from smrt_diag.diff.report import Step
from smrt_diag.speller import Transaction


def in_transactions(steps: list[Step], transaction: Transaction | None) -> list[Step]:
    """Give the steps their transactions. Each shares one with its companions.

    Transactions are as short as that allows, since each holds its locks until it ends.
    """
    if transaction is None:
        return steps
    bonds = [
        (place, other)
        for place, step in enumerate(steps)
        for other in step.companions
        if not steps[min(place, other)].repair.commits
    ]
    wrapped: list[Step] = []
    for span in spans(len(steps), bonds):
        group = steps[span.start : span.stop]
        statements = sum(len(step.repair.statements) for step in group)
        needs_one = group[0].repair.commits or statements > 1
        shared = transaction._replace(number=span.start) if needs_one else None
        wrapped += (step.within(shared) for step in group)
    return wrapped


def spans(length: int, bonds: Iterable[tuple[int, int]]) -> Iterator[range]:
    """Cut the places up to `length` into the shortest runs that part no bond's two places."""
    furthest = list(range(length))
    for bond in bonds:
        first, last = sorted(bond)
        furthest[first] = max(furthest[first], last)
    start = end = 0
    for place in range(length):
        end = max(end, furthest[place])
        if place == end:
            yield range(start, end + 1)
            start = end + 1
