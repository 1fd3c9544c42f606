"""Marking a call whose URLs were chosen by a remote caller, and not by the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_chosen_remotely = ContextVar("chosen_remotely", default=False)


@contextmanager
def urls_chosen_remotely(chosen: bool) -> Iterator[None]:
    token = _chosen_remotely.set(chosen)
    try:
        yield
    finally:
        _chosen_remotely.reset(token)


def is_chosen_remotely() -> bool:
    return _chosen_remotely.get()
