"""What a diff is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Literal

AllowImport = Literal["named", "configured", "never"]
"""Which SQLAlchemy models may be imported: any, only those in the project's settings, or none."""


@dataclass(frozen=True, slots=True)
class DiffOptions:
    """None and empty values defer to `[tool.smrt-diag]`."""

    project: str | PathLike[str] | None = None
    db_url: Any = field(default=None, repr=False)
    db_type: str | None = None
    env_file: str | PathLike[str] | None = None
    timeout: float | None = None
    schema: Any = field(default=None, repr=False)
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    strict: bool | None = None
    preflight: bool = False
    python: str | None = None
    allow_import: AllowImport = "named"
