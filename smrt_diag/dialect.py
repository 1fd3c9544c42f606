"""What an engine must provide, and the look-up by name."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from smrt_diag.codes import Code
from smrt_diag.errors import ConnectError
from smrt_diag.model import Name, Question, Schema, Script, Table, Unchecked, Verdict
from smrt_diag.text.sql_tokens import double_quoted

if TYPE_CHECKING:
    from smrt_diag.speller import Speller

BUILT_IN = ("postgres", "sqlite", "duckdb")


class Limits(NamedTuple):
    """Seconds to wait for a connection, a statement and a lock."""

    connect: float = 5
    statement: float = 10
    lock: float = 1


@dataclass(frozen=True, slots=True)
class Target:
    """A database to open."""

    engine: str
    display_url: str  # holds no password and no folder
    path: Path | None = field(default=None, repr=False)  # absolute, for a file
    parameters: Mapping[str, str] = field(default_factory=dict, repr=False)  # libpq keywords
    search_path: tuple[str, ...] = ()  # from the URL; empty means the role's own
    # The app's own driver connection, for an engine that allows one handle per process.
    borrow: Callable[[], AbstractContextManager[Any]] | None = field(default=None, repr=False)


class StoredTable(NamedTuple):
    """What a reader of rows needs to know about a table."""

    name: Name
    columns: dict[str, str]  # type by folded name
    denied: frozenset[str] = frozenset()  # columns that this login may not select


class EngineFinding(NamedTuple):
    code: Code
    message: str
    evidence: dict[str, Any]  # JSON values: names and counts, never row values or query text


class Session(ABC):
    """A read-only connection for one call. All of its reads see one snapshot.

    Failures are `ReadError`s, and every read can be stopped through `smrt_diag.cancel`.
    """

    dialect: "Dialect"
    version: tuple[int, ...]
    is_snapshot: bool = False  # True when reading a private copy

    @abstractmethod
    def read_schema(self) -> Schema:
        """Read the whole catalog with a fixed number of queries."""

    @abstractmethod
    def settle(
        self, questions: Sequence[Question], declared: Schema, live: Schema
    ) -> list[Verdict]:
        """Answer each question without running any function of the user's."""

    @abstractmethod
    def find_tables(self, names: Sequence[str]) -> dict[str, StoredTable]:
        """Look tables up by bare name, as the app would. Absent ones are left out."""

    @abstractmethod
    def fetch(self, select: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        """Run one SELECT of our own, with placeholders in `Dialect.paramstyle`."""

    @abstractmethod
    def safe_expression(self, expression: str, table: Table) -> str | None:
        """Return a declared expression as SQL for the live table, if it runs no user code."""

    def scan_refusal(self, table: Name) -> str | None:
        """Say why a table's rows must not be read, if so."""
        return None

    @abstractmethod
    def run_checks(self) -> Iterator[EngineFinding | Unchecked]:
        """Run the engine's health checks. One that fails is `Unchecked`, and the rest go on."""


class Dialect(ABC):
    """One engine. Its package exports an instance as `dialect`, and imports its parts lazily."""

    name: str
    title: str
    paramstyle: Literal["qmark", "format"]

    @abstractmethod
    def fold(self, identifier: str) -> str:
        """Return the form under which the engine takes two names for one."""

    @abstractmethod
    def open(self, target: Target, limits: Limits) -> AbstractContextManager[Session]:
        """Open read-only or raise `ConnectError`. Leaving the block releases everything."""

    @abstractmethod
    def boot(self, scripts: Sequence[Script], live: Callable[[], Schema], limits: Limits) -> Schema:
        """Return the schema that the scripts would build, or raise `SourceError`.

        The live catalog is being read in another thread meanwhile; `live()` waits for it.
        """

    @abstractmethod
    def speller(self, declared: Schema, live: Schema) -> "Speller":
        """Return what spells the SQL that takes `live` towards `declared`."""

    def quote(self, identifier: str) -> str:
        return double_quoted(identifier)

    def key(self, name: Name) -> Name:
        return Name(self.fold(name.schema), self.fold(name.name))


def load_dialect(name: str) -> Dialect:
    if name in BUILT_IN:  # scanning entry points costs 25 ms
        return cast(Dialect, import_module(f"smrt_diag_{name}").dialect)
    from importlib.metadata import entry_points

    for entry in entry_points(group="smrt_diag.dialects", name=name):
        return cast(Dialect, entry.load())
    raise ConnectError(f"unsupported database type {name!r}; use {', '.join(BUILT_IN)}")
