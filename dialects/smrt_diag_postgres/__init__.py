"""PostgreSQL 13 and later. The driver and the parser are imported only when they are used."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from smrt_diag.dialect import Dialect, Limits, Session, Target
from smrt_diag.model import Schema, Script

if TYPE_CHECKING:
    from smrt_diag.speller import Speller


class PostgresDialect(Dialect):
    name = "postgres"
    title = "PostgreSQL"
    paramstyle = "format"

    def fold(self, identifier: str) -> str:
        # The parser has already lowered unquoted names; stored names differ by case.
        return identifier

    def open(self, target: Target, limits: Limits) -> AbstractContextManager[Session]:
        from smrt_diag_postgres.session.transaction import open_session

        return open_session(self, target, limits)

    def boot(self, scripts: Sequence[Script], live: Callable[[], Schema], limits: Limits) -> Schema:
        from smrt_diag_postgres.boot.scripts import boot

        return boot(scripts, live, limits)

    def speller(self, declared: Schema, live: Schema) -> "Speller":
        from smrt_diag_postgres.spelling.speller import PostgresSpeller

        return PostgresSpeller(self, declared, live)


dialect = PostgresDialect()
