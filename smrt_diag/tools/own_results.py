"""Turning whatever a project's own tool returns into an answer of JSON values."""

import inspect
from collections.abc import Coroutine
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from pydantic_core import to_jsonable_python

from smrt_diag.envelope import Envelope
from smrt_diag.redact.keys import mask_secret_keys
from smrt_diag.system.cancel import interruptible
from smrt_diag.tools.answer import Answer

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

OWN_TOOL = "custom (own tool)"

# An app's async connections work only on the loop that made them, which is the one that serves it.
serving_loop: ContextVar["AbstractEventLoop | None"] = ContextVar("serving_loop", default=None)


def as_answer(result: object) -> Answer[Any]:
    if inspect.iscoroutine(result):
        result = _awaited(result)
    if not isinstance(result, Envelope):
        result = Envelope(data=result)
    plain = to_jsonable_python(dict(result), inf_nan_mode="null", fallback=_as_dict)
    plain["coverage"] = {"provenance": OWN_TOOL} | (plain["coverage"] or {})
    return Answer(**mask_secret_keys(plain))


def _awaited(coroutine: Coroutine[Any, Any, object]) -> object:
    import asyncio

    if loop := serving_loop.get():
        future = asyncio.run_coroutine_threadsafe(coroutine, loop)
        with interruptible(future.cancel):
            return future.result()
    return asyncio.run(coroutine)


def _as_dict(value: object) -> dict[str, object]:
    """Accept the rows of SQLAlchemy and sqlite3, with their names, by which secrets are known."""
    row: Any = getattr(value, "_mapping", value)
    if hasattr(row, "keys"):
        return dict(row)
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")
