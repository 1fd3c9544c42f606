"""Another database as the declared schema."""

from collections.abc import Callable
from contextlib import ExitStack

from smrt_diag.codes import calls
from smrt_diag.connection.context import Context
from smrt_diag.connection.provenance import LIVE_DATABASE
from smrt_diag.dialect import Limits, Session, Target, load_dialect
from smrt_diag.errors import ArgumentError, DiagError
from smrt_diag.model import Schema
from smrt_diag.sources.declared import Declaration, DeclaredSource
from smrt_diag.sources.kinds import SourceChoice
from smrt_diag.system.background import in_background


def load(choice: SourceChoice, context: Context) -> "DatabaseSource":
    target, live = choice.named.target(), context.database.target
    if target.engine != live.engine:
        raise ArgumentError(
            f"the schema source is a {target.engine} database, but the live one is "
            f"{live.engine}; only databases of one engine can be compared"
        )
    return DatabaseSource(target, context.limits, bool(target.search_path or live.search_path))


class DatabaseSource(DeclaredSource):
    """Its catalog is read in a thread, while the caller connects to the live database."""

    def __init__(self, target: Target, limits: Limits, urls_name_schemas: bool) -> None:
        super().__init__(target.display_url, LIVE_DATABASE)
        self._urls_name_schemas = urls_name_schemas
        self._reading = ExitStack()
        self._schema = self._reading.enter_context(
            in_background(lambda: self._read(target, limits))
        )

    def declare(self, session: Session, live: Callable[[], Schema], limits: Limits) -> Declaration:
        theirs = live().default_schema
        schema = self._schema()
        if self._urls_name_schemas and schema.default_schema != theirs:
            raise ArgumentError(
                f"the URLs name different schemas ({schema.default_schema} and {theirs}), "
                "but objects are matched by their qualified names"
            )
        return Declaration(schema, [])

    def close(self) -> None:
        self._reading.close()

    def _read(self, target: Target, limits: Limits) -> Schema:
        try:
            with load_dialect(target.engine).open(target, limits) as session:
                if session.is_snapshot:
                    message = f"{target.display_url} was read from a private copy"
                    self.diagnostics.append(calls.DATABASE_SNAPSHOT.diagnostic(message))
                return session.read_schema()
        except DiagError as error:
            raise DiagError(f"the schema source: {error}", error.code) from None
