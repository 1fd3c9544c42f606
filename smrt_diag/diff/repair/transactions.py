"""Putting steps that are only safe together into one transaction."""

from collections.abc import Iterable

from smrt_diag.speller import Repair, Transaction


def in_transactions(
    repairs: list[Repair], bonds: Iterable[tuple[int, int]], transaction: Transaction | None
) -> list[Repair]:
    """Give the repairs their transactions. A bond is the places of two that must share one.

    Transactions are as short as the bonds allow, since each holds its locks until it ends.
    """
    if transaction is None:
        return repairs
    furthest = list(range(len(repairs)))
    for bond in bonds:
        first, last = sorted(bond)
        if not repairs[first].commits:
            furthest[first] = max(furthest[first], last)
    wrapped = []
    start = 0
    while start < len(repairs):
        end = place = start
        while place <= end:
            end = max(end, furthest[place])
            place += 1
        group = repairs[start : end + 1]
        if group[0].commits or sum(len(repair.statements) for repair in group) > 1:
            shared = transaction._replace(number=start)
            group = [repair._replace(transaction=shared) for repair in group]
        wrapped += group
        start = end + 1
    return wrapped
