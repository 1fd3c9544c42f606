"""Reading the catalog of a very large schema, which SQLite would load in quadratic time."""

import sqlite3
from collections import defaultdict
from contextlib import closing

from smrt_diag.text.sql_tokens import fold_ascii
from smrt_diag_sqlite.session.engine import Rows, connect, run_limited

COUNT_OBJECTS = "SELECT count(*) FROM sqlite_master"
STORED_ROWS = "SELECT type, name, tbl_name, rootpage, sql FROM sqlite_master"
COUNT_PAGES = "PRAGMA page_count"
_CATALOG_DEFINITION_LENGTH = 100  # SQLite has to be able to parse that of `sqlite_master`
_PAGE_SIZE = 512
_PIECE = 500  # tables


def skip_definitions(connection: sqlite3.Connection) -> None:
    """Load the schema so that the connection knows hardly any of it but `sqlite_master`.

    SQLite passes over the definitions that are too long for it while `writable_schema` is on.
    """
    length = connection.setlimit(sqlite3.SQLITE_LIMIT_SQL_LENGTH, _CATALOG_DEFINITION_LENGTH)
    connection.execute("PRAGMA writable_schema = ON")
    try:
        connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
    finally:
        connection.setlimit(sqlite3.SQLITE_LIMIT_SQL_LENGTH, length)
        connection.execute("PRAGMA writable_schema = OFF")


def count_without_parsing(connection: sqlite3.Connection, seconds: float) -> int:
    """Count the schema's objects, and leave the connection as `skip_definitions` does."""
    try:
        skip_definitions(connection)
        return int(run_limited(connection, COUNT_OBJECTS, (), seconds)[0][0])
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:  # the ordinary way will tell whether it is really corrupt
        return 0


def load_in_pieces(rows: Rows, pages: int) -> None:
    """Raise what SQLite would on loading the schema, by giving it a few tables at a time."""
    table_numbers: dict[str, int] = {}
    pieces: defaultdict[int, Rows] = defaultdict(list)
    for row in rows:
        table = fold_ascii(str(row[2]))  # an index or trigger goes into the piece of its table
        number = table_numbers.setdefault(table, len(table_numbers))
        pieces[number // _PIECE].append(row)
    for piece in pieces.values():
        with closing(new_scratch()) as scratch:
            load_definitions(scratch, piece, pages)


def new_scratch() -> sqlite3.Connection:
    scratch = connect(":memory:")
    scratch.execute(f"PRAGMA page_size = {_PAGE_SIZE}")
    return scratch


def load_definitions(scratch: sqlite3.Connection, rows: Rows, pages: int) -> None:
    """Have a scratch database load some catalog rows of a file that is `pages` long.

    Newer syntax is loaded in its older form.
    """
    from smrt_diag_sqlite.syntax.newer import in_older_syntax

    rows = [(*row, in_older_syntax(sql) if isinstance(sql, str) else sql) for *row, sql in rows]
    # SQLite checks that each root page lies inside the file. So the scratch database is padded,
    # and those that do lie inside are numbered anew, after page 1, which is the catalog's own.
    roots = dict.fromkeys(root for *_, root, _ in rows if isinstance(root, int) and root > 1)
    new_roots = {root: page if root <= pages else -1 for page, root in enumerate(roots, 2)}
    scratch.executescript(f"""
        CREATE TABLE padding AS SELECT zeroblob({_PAGE_SIZE * len(rows)});
        DROP TABLE padding; PRAGMA writable_schema = ON; BEGIN;
    """)
    scratch.executemany(
        "INSERT INTO sqlite_master VALUES (?, ?, ?, ?, ?)",
        ((*names, new_roots.get(root, root), sql) for *names, root, sql in rows),
    )
    scratch.executescript(f"PRAGMA writable_schema = RESET; {COUNT_OBJECTS}")
