"""Whether this process is a command of ours, which has nothing else to look after."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# A thread does not inherit the value, and so counts as a guest, like a call inside an app.
_is_own = ContextVar("is_own_process", default=False)


@contextmanager
def own_process(is_own: bool = True) -> Iterator[None]:
    """Declare for a block whether this process is free of any app, and of any other call."""
    token = _is_own.set(is_own)
    try:
        yield
    finally:
        _is_own.reset(token)


def is_own_process() -> bool:
    return _is_own.get()
