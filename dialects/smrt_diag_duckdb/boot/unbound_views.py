"""Views that cannot be created in the sandbox, since what they read is not there.

DuckDB stores a view as it has parsed it. So its parser alone tells what the catalog would hold.
"""

import json

from smrt_diag.model import Name
from smrt_diag.text.sql_tokens import fold_ascii
from smrt_diag_duckdb.engine import Connection, Rows
from smrt_diag_duckdb.syntax.names import LEXER, first_offset, quote, table_key


def stored_text(connection: Connection, sql: str, name: Name) -> str | None:
    """Return what the catalog would hold for a plain CREATE VIEW, or None if that is unknown."""
    spans = list(LEXER.token_spans(sql))
    words = [fold_ascii(sql[start:end]) for start, end in spans]
    if "as" not in words:
        return None
    head = words[: words.index("as")]
    if head[1 : head.index("view")] not in ([], ["or", "replace"]) or "with" in head:
        return None
    keyword_start, keyword_end = spans[len(head)]
    columns = sql[first_offset(sql, "(") : keyword_start] if "(" in head else ""
    [(tree,)] = connection.execute("SELECT json_serialize_sql(?)", [sql[keyword_end:]]).fetchall()
    if json.loads(tree)["error"]:
        return None
    [(query,)] = connection.execute("SELECT json_deserialize_sql(?)", [tree]).fetchall()
    names = f" {''.join(LEXER.tokens(columns))}" if columns else ""
    return f"CREATE VIEW {quote(name.name)}{names} AS {query};"


def add_views(rows: dict[str, Rows], views: list[tuple[Name, str]]) -> None:
    """Put views into the catalog's rows, in place of any of the same name."""
    schemas = {fold_ascii(".".join(path)): oid for oid, path in rows["schemas"]}
    by_name = {(row[1], fold_ascii(row[2])): row for row in rows["views"]}  # schema and name
    newest = max((row[0] for kind in ("views", "macros") for row in rows[kind]), default=0)
    for oid, (name, sql) in enumerate(views, newest + 1):
        key = table_key(name)
        if key.schema in schemas:  # or it was dropped with its schema
            by_name[schemas[key.schema], key.name] = (oid, schemas[key.schema], name.name, sql)
    rows["views"] = list(by_name.values())
