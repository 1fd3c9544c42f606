"""Queries that call a function which SQLite does not have. It may do anything to the schema."""

import sqlite3
from contextlib import closing
from functools import cache

from smrt_diag.text.sql_tokens import unquote
from smrt_diag_sqlite.syntax.lexer import Cursor, is_name

# Words that may stand before a parenthesis, and are no function's name.
_KEYWORDS = frozenset({
    "all", "and", "as", "between", "by", "case", "cast", "distinct", "else", "escape", "except",
    "exists", "filter", "from", "having", "in", "intersect", "is", "join", "limit", "materialized",
    "not", "offset", "on", "or", "over", "regexp", "select", "then", "union", "using", "values",
    "when", "where",
})  # fmt: skip
# Functions and table functions that SQLite has in other builds or later releases.
_ALSO_BUILT_IN = frozenset({
    "concat", "concat_ws", "dbstat", "generate_series", "if", "median", "octet_length",
    "string_agg", "timediff", "unhex", "unistr", "unistr_quote",
})  # fmt: skip
_BUILT_IN_PREFIXES = ("json_", "jsonb", "percentile", "pragma_")


def unknown_function(query: Cursor) -> str | None:
    """Return the first function of a SELECT that is not built in, as it is written."""
    if not _is_query(query):
        return None
    for at, word in enumerate(query.words[:-1]):
        if query.words[at + 1] != "(" or word in _KEYWORDS or not is_name(word):
            continue
        name = unquote(word)
        is_known = name in _built_in() or name.startswith(_BUILT_IN_PREFIXES)
        is_type = query.words[at - 1] == "as"
        if not (is_known or is_type or _names_common_table(query, at)):
            return unquote(query.pairs[at][1])
    return None


def _is_query(statement: Cursor) -> bool:
    is_write = bool({"into", "update", "delete"}.intersection(statement.words))  # after WITH
    return statement.words[:1] in (["select"], ["values"], ["with"]) and not is_write


def _names_common_table(query: Cursor, at: int) -> bool:
    _, end = query.scan(at + 1)
    return query.words[end : end + 2] in (["as", "("], ["as", "not"], ["as", "materialized"])


@cache
def _built_in() -> frozenset[str]:
    with closing(sqlite3.connect(":memory:")) as connection:
        return _ALSO_BUILT_IN | {row[0] for row in connection.execute("PRAGMA function_list")}
