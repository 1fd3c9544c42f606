"""Turning a typed function into a tool: checked arguments in, a scrubbed envelope out."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar, get_type_hints

from pydantic_core import to_jsonable_python

from smrt_diag.arguments import Signature
from smrt_diag.codes import Diagnostic
from smrt_diag.envelope import Envelope
from smrt_diag.errors import ArgumentError, as_diag_error
from smrt_diag.json_schemas import envelope_schema
from smrt_diag.provenance import STATIC, not_connected
from smrt_diag.redact import scrub_data
from smrt_diag.redact.keys import mask_secret_keys

OWN_TOOL = "custom (own tool)"

P = ParamSpec("P")
T = TypeVar("T")


class Tool(Generic[P, T]):
    """A function that always answers with an envelope: a failure is `ok` false, not an exception.

    Every string in the answer is scrubbed, except under the `verbatim` keys, which hold
    identifiers, generated source or SQL. The key "data" exempts the whole of `data`.
    """

    def __init__(
        self, function: Callable[P, object], verbatim: Collection[str] = (), read_only: bool = False
    ) -> None:
        self.function: Callable[..., object] = function
        self.verbatim = frozenset(verbatim)
        self.read_only = read_only
        update_wrapper(self, function)

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.function)

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    def output_schema(self) -> dict[str, Any]:
        """Return the schema of the envelope, which admits a failure's too."""
        return envelope_schema(get_type_hints(self.function).get("return"))

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Envelope[T]:
        positional = inspect.signature(self.function).bind_partial(*args).arguments
        return self._answer({**positional, **kwargs}, [])

    def call(self, remote: Mapping[str, Any], /, **host: Any) -> Envelope[T]:
        """Call with JSON arguments. Those of `host` that the tool takes override them."""
        try:
            arguments, warnings = self.signature.from_wire(remote)
        except ArgumentError as error:
            return self._scrubbed(self.failure(error), [])
        arguments |= {k: v for k, v in host.items() if k in self.signature.parameters}
        return self._answer(arguments, warnings)

    def failure(self, error: Exception) -> Envelope[Any]:
        """Return this tool's answer for a call that could not be made."""
        data = not_connected() if "db_url" in self.signature.parameters else {"provenance": STATIC}
        return Envelope(ok=False, diagnostics=[as_diag_error(error).diagnostic()], data=data)

    def _answer(self, arguments: Mapping[str, Any], warnings: list[Diagnostic]) -> Envelope[T]:
        try:
            answer = _enveloped(self.function(**self.signature.check(arguments)))
        except Exception as error:
            answer = self.failure(error)
        return self._scrubbed(answer, warnings)

    def _scrubbed(self, answer: Envelope[T], warnings: list[Diagnostic]) -> Envelope[T]:
        body = {"coverage": answer.coverage, "data": answer.data}
        diagnostics = scrub_data([*answer.diagnostics, *warnings], ("code",))
        return Envelope(ok=answer.ok, diagnostics=diagnostics, **scrub_data(body, self.verbatim))


def tool(*, verbatim: Collection[str] = ()) -> Callable[[Callable[P, Envelope[T]]], Tool[P, T]]:
    """Decorate a function whose docstring tells an agent when to call it."""
    return lambda function: Tool(function, verbatim)


def read_only(function: Callable[P, object]) -> Tool[P, Any]:
    """Declare that a project's own tool changes nothing. It may return plain data."""
    if isinstance(function, Tool):
        return Tool(function.function, function.verbatim, read_only=True)
    return Tool(function, read_only=True)


def _enveloped(result: object) -> Envelope[Any]:
    if inspect.iscoroutine(result):
        import asyncio

        result = asyncio.run(result)
    if isinstance(result, Envelope):
        return result
    data = mask_secret_keys(to_jsonable_python(result, inf_nan_mode="null"))
    return Envelope(data=data, coverage={"provenance": OWN_TOOL})
