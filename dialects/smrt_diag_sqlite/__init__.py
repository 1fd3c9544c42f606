"""The SQLite dialect."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from typing import TYPE_CHECKING

from smrt_diag.dialect import Dialect, Limits, Session, Target
from smrt_diag.errors import ConnectError
from smrt_diag.model import Schema, Script
from smrt_diag.text.sql_tokens import fold_ascii

if TYPE_CHECKING:
    from smrt_diag.speller import Speller


class SqliteDialect(Dialect):
    name = "sqlite"
    title = "SQLite"
    paramstyle = "qmark"

    def fold(self, identifier: str) -> str:
        return fold_ascii(identifier)

    def open(self, target: Target, limits: Limits) -> AbstractContextManager[Session]:
        from smrt_diag_sqlite.session.transaction import SqliteSession

        if target.path is None:
            raise ConnectError("a SQLite database needs the path of its file")
        return closing(SqliteSession(self, target.path, limits))

    def boot(self, scripts: Sequence[Script], live: Callable[[], Schema], limits: Limits) -> Schema:
        from smrt_diag_sqlite.boot.scripts import boot

        return boot(scripts, live(), limits)

    def speller(self, declared: Schema, live: Schema) -> "Speller":
        from smrt_diag_sqlite.spelling import SqliteSpeller

        return SqliteSpeller(self, declared, live)


dialect = SqliteDialect()
