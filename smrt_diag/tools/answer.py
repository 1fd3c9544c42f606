"""What a tool's function returns."""

from typing import Any, Generic, TypeVar

from smrt_diag.codes import Diagnostic

T = TypeVar("T")


class Answer(Generic[T]):
    """The parts of an `Envelope`, before they are scrubbed, and without pydantic."""

    def __init__(
        self,
        *,
        data: T,
        ok: bool = True,
        diagnostics: list[Diagnostic] | None = None,
        coverage: dict[str, Any] | None = None,
    ) -> None:
        self.data = data
        self.ok = ok
        self.diagnostics = diagnostics or []
        self.coverage = coverage
