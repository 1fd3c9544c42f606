"""Finding a place outside every transaction for the steps that take long.

The other steps keep their order. A long step comes after all that it needs or is only safe with,
and otherwise as late as it can, so that it parts as few steps as possible.
"""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush

from smrt_diag.diff.repair.transactions import spans
from smrt_diag.diff.report import Step
from smrt_diag.model import Aspect, Index, KeyKind, SchemaObject

# A view or routine rests on a key only through one of these.
_USES_OF_A_KEY = ("group", "conflict")


def schedule(steps: Sequence[Step], long: Iterable[int]) -> tuple[list[int], set[int]]:
    """Return the steps' places in their new order, and those of `long` that stand alone in it.

    One cannot if it needs a step which in turn is only safe together with it.
    """
    alone = set(long)
    while True:
        try:
            return _order(steps, alone), alone
        except CycleError as error:
            alone.remove(min(alone.intersection(error.args[1])))


def _order(steps: Sequence[Step], alone: set[int]) -> list[int]:
    blocks = _blocks(steps, alone)
    leader = {place: first for first, block in blocks.items() for place in block}
    sorter: TopologicalSorter[int] = TopologicalSorter()
    fixed: list[int] = []  # the blocks so far that are no long steps
    for first, block in sorted(blocks.items()):
        needed = {leader[other] for place in block for other in _needed(steps, place, alone)}
        # A long step from the midst of a block may go to either side of it.
        previous = (other for other in fixed[-2:] if blocks[other][-1] < first)
        sorter.add(first, *previous, *needed - {first})
        if first not in alone:
            fixed.append(first)
    sorter.prepare()
    ordered: list[int] = []
    ready: list[tuple[bool, int]] = []
    while sorter.is_active():
        for first in sorter.get_ready():
            heappush(ready, (first in alone, first))
        _, first = heappop(ready)
        ordered += blocks[first]
        sorter.done(first)
    return ordered


def _blocks(steps: Sequence[Step], alone: set[int]) -> dict[int, list[int]]:
    """Return the steps that nothing may come between, by the first of them.

    A step that runs before its companion must commit with it. One that runs after it need not.
    """
    bonds = [
        (place, other)
        for place, step in enumerate(steps)
        for other in step.companions
        if place < other and alone.isdisjoint((place, other))
    ]
    blocks = {place: [place] for place in alone}
    for span in spans(len(steps), bonds):
        if block := [place for place in span if place not in alone]:
            blocks[block[0]] = block
    return blocks


def _needed(steps: Sequence[Step], place: int, alone: set[int]) -> Iterable[int]:
    step = steps[place]
    yield from step.companions
    for other in step.follows:
        if other not in alone or _rests_on(step, steps[other]):
            yield other


def _rests_on(step: Step, earlier: Step) -> bool:
    """Say whether a step needs a long one, given that it follows all changes to its table."""
    part = step.change.declared
    if earlier.change.aspect is Aspect.NOT_NULL:  # the key would set it, and read all rows
        return isinstance(part, Index) and part.constraint is KeyKind.PRIMARY
    if isinstance(earlier.change.declared, Index) and isinstance(part, SchemaObject):
        sql = " ".join(step.repair.statements).lower()
        return any(word in sql for word in _USES_OF_A_KEY)
    return True
