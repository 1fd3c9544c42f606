"""SQLite's lexical rules, and the rows in which it keeps a schema."""

from typing import NamedTuple

from smrt_diag.sql_tokens import QUOTED, Lexer

MAIN = "main"
_QUOTED = rf"{QUOTED}|(?:`[^`]*+`)++|\[[^\]]*+\]"
# The sqlite3 shell takes lines that start with "." as commands and with "#" as comments.
LEXER = Lexer(quoted=_QUOTED, openers="'\"`[", line_command="[.#]")

ENTRIES = r"""
    SELECT type, name, tbl_name, CAST(sql AS TEXT) FROM sqlite_master
    WHERE sql <> '' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'
"""


class Entry(NamedTuple):
    """A row of `sqlite_master`."""

    kind: str  # table, index, view or trigger
    name: str
    table: str  # its own name, for a table or view
    sql: str
