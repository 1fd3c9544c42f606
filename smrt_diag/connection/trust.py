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


def guard_ambient_password(parameters: dict[str, str]) -> dict[str, str]:
    """Keep PGPASSWORD and ~/.pgpass from going in clear text to a host that a caller named."""
    if _chosen_remotely.get() and not parameters.get("password"):
        return parameters | {"require_auth": "!password"}
    return parameters
