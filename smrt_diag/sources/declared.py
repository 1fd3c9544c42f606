"""What the diff needs from any source of a declared schema that is not a database."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from smrt_diag.change import Change
from smrt_diag.codes import Diagnostic
from smrt_diag.dialect import Dialect, Limits
from smrt_diag.model import Schema, Script, Unchecked


@dataclass
class DeclaredSource:
    """DDL for one engine, compared exactly. Manifests subclass it to add their tolerances."""

    label: str  # how reports name it
    provenance: str
    ddl: list[Script] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)  # schema "" is the default one
    boot: dict[str, Any] | None = None  # a manifest boot's summary, for `runtime-schema-diff`

    def build(
        self, dialect: Dialect, version: tuple[int, ...], live: Callable[[], Schema], limits: Limits
    ) -> Schema:
        """Return the declared schema as the live engine, at its version, would hold it."""
        return dialect.boot(self.ddl, live, limits)

    def notes(self, engine: str) -> list[Change]:
        """Return what is declared but left out of the build, as changes that are not drift."""
        return []

    def excuse(self, change: Change, engine: str) -> str | None:
        """Say why a difference is harmless, which makes it a note."""
        return None

    def backfill(self, table: str, column: str, engine: str) -> str | None:
        """Return SQL for the value that existing rows get before a column becomes NOT NULL."""
        return None
