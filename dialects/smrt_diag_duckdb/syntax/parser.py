"""DuckDB's own parse trees, and the values of constants, from an empty sealed instance."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import duckdb

from smrt_diag.dialect import Limits
from smrt_diag_duckdb.session.engine import Rows, new_instance, run, seal

Node = dict[str, Any]

# No UTC offset spelled out in a literal is likely to be this zone's, so that a time with an
# offset never passes for the same time without one.
_ODD_ZONE = "Asia/Kathmandu"


class Value(NamedTuple):
    type: str
    text: str | None


class Function(NamedTuple):
    main_name: str  # the same for all of a function's aliases
    is_pure: bool


class Parser:
    """Each method returns None for what the engine refuses."""

    def __init__(self, limits: Limits) -> None:
        self.seconds = limits.statement
        self.answers: dict[tuple[str, ...], Rows | None] = {}
        self.connection = new_instance(threads=1)
        self.connection.execute(f"SET TimeZone = '{_ODD_ZONE}'")
        seal(self.connection)

    def close(self) -> None:
        self.connection.close()

    def queries(self, sql: str) -> list[Node] | None:
        rows = self._ask("SELECT json_serialize_sql(?)", sql)
        parsed = json.loads(rows[0][0], object_hook=_without_locations) if rows else {}
        return [each["node"] for each in parsed.get("statements", ())] or None

    def expression(self, sql: str) -> Node | None:
        match self.queries(f"SELECT ({sql})"):
            case [{"select_list": [dict() as expression], "from_table": {"type": "EMPTY"}}]:
                return expression
        return None

    def value(self, constant: Node, as_type: str | None = None) -> Value | None:
        """Evaluate a tree that the caller has found to hold only literals and their builders."""
        [query] = self.queries("SELECT 1") or [{}]
        statement = {"node": {**query, "select_list": [constant]}}
        tree = json.dumps({"error": False, "statements": [statement]})
        if not (select := self._ask("SELECT json_deserialize_sql(?)", tree)):
            return None
        value = f"v::{as_type}" if as_type else "v"
        rows = self._ask(f"SELECT typeof({value}), {value}::VARCHAR FROM ({select[0][0]}) t(v)")
        return Value(*rows[0]) if rows else None

    def type_name(self, word: str) -> str | None:
        rows = self._ask(f"SELECT typeof(NULL::{word})")
        return rows[0][0] if rows else None

    @cached_property
    def functions(self) -> dict[str, Function]:
        """The built-in functions by name."""
        return {name: Function(*rest) for name, *rest in self._ask(_FUNCTIONS) or ()}

    def _ask(self, sql: str, *parameters: str) -> Rows | None:
        key = (sql, *parameters)
        if key not in self.answers:
            try:
                self.answers[key] = run(self.connection, sql, parameters, self.seconds)
            except duckdb.Error:
                self.answers[key] = None
        return self.answers[key]


def _without_locations(node: Node) -> Node:
    return {key: value for key, value in node.items() if not key.startswith("query_location")}


def walk(tree: object) -> Iterator[Node]:
    """Yield every node of a tree."""
    pending = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending += item.values()
        elif isinstance(item, list):
            pending += item


_FUNCTIONS = """
SELECT function_name, min(coalesce(alias_of, function_name)),
       bool_and(stability IS DISTINCT FROM 'VOLATILE' AND schema_name = 'main')
FROM duckdb_functions() WHERE function_type IN ('scalar', 'aggregate', 'macro') GROUP BY ALL
"""
