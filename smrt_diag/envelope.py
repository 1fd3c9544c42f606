"""The shape of every answer."""

from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from smrt_diag.codes import Diagnostic

T = TypeVar("T")


class Envelope(BaseModel, Generic[T]):
    """A tool's answer. When `ok` is false, `diagnostics` say why and `data` may lack keys."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    ok: bool = True
    coverage: dict[str, Any] | None = None
    diagnostics: list[Diagnostic] = Field(default_factory=list)
    data: T
