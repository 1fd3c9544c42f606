"""Finding the items that make a batch fail."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Failure = TypeVar("Failure", bound=Exception)


def failing_items(
    items: Sequence[Item],
    attempt: Callable[[Sequence[Item]], object],
    failure: type[Failure],
) -> Iterator[tuple[Item, Failure]]:
    """Attempt the items together, then in halves, and yield each that fails alone with its error.

    Every other item ends up in exactly one attempt that succeeds. Only `failure` is caught.
    """
    try:
        attempt(items)
    except failure as error:
        if len(items) == 1:
            yield items[0], error
        elif items:
            middle = len(items) // 2
            yield from failing_items(items[:middle], attempt, failure)
            yield from failing_items(items[middle:], attempt, failure)
