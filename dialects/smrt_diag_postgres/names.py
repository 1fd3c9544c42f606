"""Spelling names and strings as PostgreSQL's catalog functions do."""

import re
from collections.abc import Iterable
from functools import lru_cache

from smrt_diag.model import Name

CATALOG = "pg_catalog"

_PLAIN = re.compile(r"[a-z_][a-z0-9_]*")
_IDENTIFIER = r'"(?:[^"]|"")+"|[^\W\d][\w$]*'
_QUALIFIED = re.compile(rf"({_IDENTIFIER})\.({_IDENTIFIER})")
_WORD = re.compile(_IDENTIFIER)
_KEYWORD_LIST = """
    all analyse analyze and any array as asc asymmetric authorization between bigint binary bit
    boolean both case cast char character check coalesce collate collation column concurrently
    constraint create cross current_catalog current_date current_role current_schema
    current_time current_timestamp current_user dec decimal default deferrable desc distinct do
    else end except exists extract false fetch float for foreign freeze from full grant
    greatest group grouping having ilike in initially inner inout int integer intersect
    interval into is isnull join json json_array json_arrayagg json_exists json_object
    json_objectagg json_query json_scalar json_serialize json_table json_value lateral leading
    least left like limit localtime localtimestamp merge_action national natural nchar none
    normalize not notnull null nullif numeric offset on only or order out outer overlaps
    overlay placing position precision primary real references returning right row select
    session_user setof similar smallint some substring symmetric system_user table tablesample
    then time timestamp to trailing treat trim true union unique user using values varchar
    variadic verbose when where window with xmlattributes xmlconcat xmlelement xmlexists
    xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable
"""
_KEYWORDS = frozenset(_KEYWORD_LIST.split())


@lru_cache(maxsize=4096)
def quote(identifier: str) -> str:
    """Quote an identifier only if it needs it."""
    if _PLAIN.fullmatch(identifier) and identifier not in _KEYWORDS:
        return identifier
    return '"' + identifier.replace('"', '""') + '"'


def quote_all(identifiers: Iterable[str]) -> str:
    return ", ".join(map(quote, identifiers))


def qualified(name: Name) -> str:
    if name.schema in (CATALOG, ""):
        return quote(name.name)
    return f"{quote(name.schema)}.{quote(name.name)}"


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def unquote(word: str) -> str:
    if word.startswith('"'):
        return word[1:-1].replace('""', '"')
    return word.encode().lower().decode()  # only ASCII letters are folded


def words_in(text: str) -> list[str]:
    """Return all that could be an identifier, also within strings."""
    return [unquote(word) for word in _WORD.findall(text)]


def names_in(text: str) -> list[Name]:
    """Return all that could be a qualified name, also within strings."""
    return [Name(unquote(schema), unquote(name)) for schema, name in _QUALIFIED.findall(text)]
