"""Deciding whether two differing texts mean the same, without touching the live database."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from smrt_diag.dialect import Limits
from smrt_diag.model import (
    Aspect,
    Name,
    ObjectKey,
    Question,
    Schema,
    Table,
    Trait,
    Undecided,
    Verdict,
    decided,
)
from smrt_diag.text.sql_tokens import fold_ascii, unquote
from smrt_diag_duckdb.catalog import traits
from smrt_diag_duckdb.catalog.objects import OR_EARLIER
from smrt_diag_duckdb.settle.expressions import ExpressionReducer
from smrt_diag_duckdb.settle.queries import QueryReducer
from smrt_diag_duckdb.syntax.names import DEFAULT_SCHEMA, LEXER
from smrt_diag_duckdb.syntax.parser import Parser

_EXPRESSIONS = (Aspect.DEFAULT, Aspect.GENERATED, Aspect.CHECK, Aspect.KEY)
_QUERY_KINDS = (traits.VIEW, traits.MACRO, traits.TABLE_MACRO)
_VALUE_WORDS = ("null", "true", "false")
# How releases before 2.0 stored TRUE and FALSE.
_OLD_BOOLEANS: dict[tuple[str, ...], str] = {
    ("cast", "(", f"'{word[0]}'", "as", "boolean", ")"): word for word in ("true", "false")
}


class _UnparsedError(Exception):
    pass


def settle(
    questions: Sequence[Question], declared: Schema, live: Schema, limits: Limits
) -> list[Verdict]:
    with closing(Parser(limits)) as parser:
        return [_verdict(parser, question, declared, live) for question in questions]


def _verdict(parser: Parser, question: Question, declared: Schema, live: Schema) -> Verdict:
    try:
        return decided(_same(parser, question, declared, live))
    except _UnparsedError:
        return Undecided("the texts differ, and DuckDB cannot parse one; compare them by hand")
    except RecursionError:
        return Undecided("the texts differ, and are nested too deeply; compare them by hand")


def _same(parser: Parser, question: Question, declared: Schema, live: Schema) -> bool:
    aspect, ours, theirs, owner, _ = question
    if aspect == traits.START and isinstance(owner, ObjectKey):
        return _may_start_alike(ours, theirs, declared.objects[owner].traits)
    if aspect is Aspect.COLLATION:
        return set(ours.split(".")) == set(theirs.split("."))
    if _words(parser, ours) == _words(parser, theirs):
        return True
    if isinstance(owner, Name) and aspect in _EXPRESSIONS:
        table = declared.tables[owner]
        return bool(
            _expression(parser, declared, table, question, ours)
            == _expression(parser, live, table, question, theirs)
        )
    is_query = aspect in (traits.DEFINITION, traits.BODY)
    if isinstance(owner, ObjectKey) and owner.kind in _QUERY_KINDS and is_query:
        return _queries(parser, declared, owner, ours) == _queries(parser, live, owner, theirs)
    return False


def _may_start_alike(declared: str, live: str, sequence: dict[Trait, str]) -> bool:
    """A sequence in use keeps only its position, which cannot lie before its start."""
    if declared.endswith(OR_EARLIER) or not live.endswith(OR_EARLIER):
        return declared.endswith(OR_EARLIER)
    distance = int(live.removesuffix(OR_EARLIER)) - int(declared)
    return traits.CYCLE in sequence or distance * int(sequence[traits.INCREMENT]) >= 0


def _words(parser: Parser, sql: str) -> list[str]:
    """Return the tokens, less the spelling of names and of the types that casts give."""
    words: list[str] = []
    opened_cast: list[bool] = []
    for token in LEXER.tokens(sql):
        if token == "(":
            opened_cast.append(words[-1:] == ["cast"])
        ends_cast = token == ")" and opened_cast and opened_cast.pop()
        if token == "." and words[-1:] == [DEFAULT_SCHEMA]:
            words.pop()
        elif token.startswith('"'):
            name = fold_ascii(unquote(token))
            words.append(name if name.isidentifier() and name not in _VALUE_WORDS else f'"{name}"')
        else:
            words.append(token if token.endswith(("'", "$")) else fold_ascii(token))
        if boolean := _OLD_BOOLEANS.get(tuple(words[-6:])):
            words[-6:] = [boolean]
        elif ends_cast and words[-3] == "as" and words[-2].isidentifier():
            words[-2] = parser.type_name(words[-2]) or words[-2]
    return words


def _expression(parser: Parser, schema: Schema, table: Table, question: Question, sql: str) -> Any:
    def resolve(parts: list[str]) -> tuple[Any, str | None]:
        if len(parts) > 1 and parts[0] not in table.columns:  # qualified by the table's name
            parts = parts[1:]
        column = table.columns.get(parts[0]) if len(parts) == 1 else None
        return ("column", *parts), column.type if column else None

    if (tree := parser.expression(sql)) is None:
        raise _UnparsedError
    reducer = ExpressionReducer(parser, schema, table.name.schema, resolve)
    if question.aspect in (Aspect.DEFAULT, Aspect.GENERATED):
        return reducer.stored_as(tree, table.columns[question.part].type)
    return reducer.reduce(tree)


def _queries(parser: Parser, schema: Schema, owner: ObjectKey, sql: str) -> list[Any]:
    names: list[str] = []
    if owner.kind == traits.MACRO:
        sql = f"SELECT {sql}"
    elif sql.startswith("("):
        items, end = LEXER.list_items(sql, 0)
        if sql.startswith(" AS ", end):
            names, sql = [unquote(item.strip()) for item in items], sql[end + len(" AS ") :]
    if (trees := parser.queries(sql)) is None:
        raise _UnparsedError
    reduced = []
    for tree in trees:
        reducer = QueryReducer(parser, schema, owner.name.schema, tree)
        if tree["type"] == "SELECT_NODE":
            reduced.append(reducer.select(tree, names))
        else:
            reduced.append((list(map(fold_ascii, names)), reducer.reduce(tree)))
    return reduced
