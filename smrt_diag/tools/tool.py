"""Turning a typed function into a tool: checked arguments in, a scrubbed envelope out."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar, get_type_hints

from smrt_diag.codes import Diagnostic
from smrt_diag.connection.provenance import STATIC, not_connected
from smrt_diag.envelope import Envelope
from smrt_diag.errors import ArgumentError, DiagError, as_diag_error
from smrt_diag.redact import scrub_data
from smrt_diag.tools.arguments import Signature
from smrt_diag.tools.json_schemas import envelope_schema
from smrt_diag.tools.own_results import enveloped

P = ParamSpec("P")
T = TypeVar("T")


class Tool(Generic[P, T]):
    """A function that always answers with an envelope: a failure is `ok` false, not an exception.

    Every string in the answer is scrubbed, except under the `verbatim` keys, which hold
    identifiers, generated source or SQL. The key "data" exempts the whole of `data`.
    """

    read_only = True

    def __init__(self, function: Callable[P, object], verbatim: Collection[str] = ()) -> None:
        self.function: Callable[..., Any] = function
        self.verbatim = frozenset(verbatim)
        update_wrapper(self, function)

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.function)

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    def output_schema(self) -> dict[str, Any]:
        """Return the schema of the envelope, which admits a failure's too."""
        returned = get_type_hints(self.function)["return"]
        return envelope_schema(returned.model_fields["data"].annotation)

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
            answer = self._run(self.signature.check(arguments))
        except Exception as error:
            answer = self.failure(error)
        return self._scrubbed(answer, warnings)

    def _run(self, arguments: Mapping[str, Any]) -> Envelope[T]:
        answer: Envelope[T] = self.function(**arguments)
        return answer

    def _scrubbed(self, answer: Envelope[T], warnings: list[Diagnostic]) -> Envelope[T]:
        body = {"coverage": answer.coverage, "data": answer.data}
        diagnostics = scrub_data([*answer.diagnostics, *warnings], ("code",))
        return Envelope(ok=answer.ok, diagnostics=diagnostics, **scrub_data(body, self.verbatim))


class OwnTool(Tool[P, Any]):
    """A project's own function, which may be async and may return plain data."""

    def __init__(self, function: Callable[P, object], *, read_only: bool = False) -> None:
        super().__init__(function)
        self.read_only = read_only

    def output_schema(self) -> dict[str, Any]:
        return envelope_schema(Any)  # a masked secret no longer has its declared type

    def _run(self, arguments: Mapping[str, Any]) -> Envelope[Any]:
        try:
            return enveloped(self.function(**arguments))
        except SystemExit:  # it would end the server
            raise DiagError("the tool called exit") from None


def tool(*, verbatim: Collection[str] = ()) -> Callable[[Callable[P, Envelope[T]]], Tool[P, T]]:
    """Decorate a built-in tool's function, whose docstring tells an agent when to call it."""
    return lambda function: Tool(function, verbatim)


def read_only(function: Callable[P, object]) -> Tool[P, Any]:
    """Declare that a project's own tool changes nothing."""
    return OwnTool(function, read_only=True)
