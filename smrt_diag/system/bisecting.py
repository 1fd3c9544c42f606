"""Finding the items that make a batch fail."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Failure = TypeVar("Failure", bound=Exception)


def failing_items(
    items: Sequence[Item],
    attempt: Callable[[Sequence[Item]], object],
    failure: type[Failure],
    *,
    stop_at: Callable[[Failure], bool] | None = None,
) -> Iterator[tuple[Item, Failure]]:
    """Attempt the items together, then in halves, and yield each that fails alone with its error.

    Every other item ends up in exactly one attempt that succeeds. Only `failure` is caught.
    A batch whose error `stop_at` accepts is not split: each of its items is yielded with the error.
    """
    try:
        attempt(items)
    except failure as error:
        if len(items) == 1 or (stop_at and stop_at(error)):
            for item in items:
                yield item, error
        elif items:
            middle = len(items) // 2
            yield from failing_items(items[:middle], attempt, failure, stop_at=stop_at)
            yield from failing_items(items[middle:], attempt, failure, stop_at=stop_at)
