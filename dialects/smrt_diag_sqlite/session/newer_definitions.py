"""Telling a definition that is too new for the linked SQLite from one that is damaged.

Either makes SQLite call the whole file malformed, unless it is told to pass over such definitions.
"""

import re
import sqlite3

from smrt_diag.text.sql_tokens import fold_ascii
from smrt_diag_sqlite.session.engine import Rows
from smrt_diag_sqlite.session.large_schemas import load_in_pieces

_UNPARSED = re.compile(
    r"malformed database schema \((?P<name>.*?)\) - "
    r"(?:near .*: syntax error|unrecognized token|unknown table option|wrong number of arguments)",
    re.DOTALL,
)


def unparsed_name(error: Exception) -> str | None:
    """Return the name of the object whose syntax an error complains of, if it is that error."""
    found = _UNPARSED.match(str(error))
    return found["name"] if found else None


class NewerDefinitions:
    """Sorts the catalog rows of a file that is `pages` long. Raises SQLite's error for damage.

    Syntax that we do not know either counts as newer only if the file's last writer was.
    """

    def __init__(self, rows: Rows, pages: int, *, has_newer_writer: bool) -> None:
        from smrt_diag_sqlite.syntax.newer import in_older_syntax

        self.unknown: set[str] = set()  # the folded names of what neither SQLite nor we can read
        while True:
            known = [row for row in rows if not self.unknown & {_folded(row[1]), _folded(row[2])}]
            try:
                load_in_pieces(known, pages)
                break
            except sqlite3.DatabaseError as error:
                name = fold_ascii(unparsed_name(error) or "")
                if not name or name in self.unknown or not has_newer_writer:
                    raise
                self.unknown.add(name)
        # The folded names of what the session's connection does not have.
        self.unreadable = self.unknown | {
            _folded(name) for _, name, _, _, sql in rows if in_older_syntax(str(sql)) != str(sql)
        }


def too_new(name: str) -> str:
    """Say why an object cannot be read, and what to do."""
    return (
        f"the definition of {name} is too new for SQLite {sqlite3.sqlite_version}; "
        "run smrt-diag in a Python that has a newer SQLite"
    )


def _folded(name: object) -> str:
    return fold_ascii(str(name))
