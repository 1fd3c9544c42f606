"""PostgreSQL's own parser, with its trees as the dictionaries of libpg_query's JSON form.

A node is `{"Kind": fields}`. A field that can hold only one kind holds its fields directly, and
fields that are false, zero or empty are absent.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

Node = dict[str, Any]

_POSITIONS = re.compile(r'"(?:\w*location|\w*list_start|\w*list_end|stmt_len)": -?\d+')
_decode = json.JSONDecoder().decode


class ParseError(Exception):
    def __init__(self, message: str, position: int) -> None:
        super().__init__(message)
        self.position = position  # in characters, from 0


@cache
def _library() -> Any:
    """Load postgast's C bindings alone: its protobuf classes take ten times as long to import."""
    package = find_spec("postgast")
    assert package and package.origin
    spec = spec_from_file_location("postgast.native", Path(package.origin).with_name("native.py"))
    assert spec and spec.loader
    bindings = module_from_spec(spec)
    spec.loader.exec_module(bindings)
    return bindings.lib


def _raise_for(result: Any) -> None:
    if result.error:
        error = result.error.contents
        raise ParseError(error.message.decode(errors="replace"), max(error.cursorpos - 1, 0))


def parse(sql: str) -> list[Node]:
    """Return the statements' trees, or raise `ParseError`."""
    library = _library()
    result = library.pg_query_parse(sql.encode())
    try:
        _raise_for(result)
        tree = result.parse_tree.decode(errors="replace")
    finally:
        library.pg_query_free_parse_result(result)
    return [statement["stmt"] for statement in _decode(tree)["stmts"]]


def check_syntax(sql: str) -> None:
    """Raise `ParseError` as `parse` would, without building the trees."""
    library = _library()
    result = library.pg_query_split_with_parser(sql.encode())
    try:
        _raise_for(result)
    finally:
        library.pg_query_free_split_result(result)


def parse_block(do_statement: str) -> Node:
    """Return the PL/pgSQL tree of a DO statement."""
    library = _library()
    result = library.pg_query_parse_plpgsql(do_statement.encode())
    try:
        _raise_for(result)
        block: Node = _decode(result.plpgsql_funcs.decode())[0]["PLpgSQL_function"]["action"]
        return block
    finally:
        library.pg_query_free_plpgsql_parse_result(result)


def parse_expression(sql: str) -> Node:
    expression: Node = parse(f"SELECT WHERE {sql}")[0]["SelectStmt"]["whereClause"]
    return expression


def deparse(statement: Node) -> str:
    import postgast
    from google.protobuf.json_format import ParseDict

    tree = postgast.ParseResult()
    ParseDict({"stmts": [{"stmt": statement}]}, tree, max_recursion_depth=1000)
    return postgast.deparse(tree)


def deparse_expression(expression: Node) -> str:
    select = {"targetList": [{"ResTarget": {"val": expression}}], "op": "SETOP_NONE"}
    return deparse({"SelectStmt": select}).removeprefix("SELECT ")


def fingerprint(tree: Node) -> str:
    """Return a text that is equal for trees that differ only in their source positions."""
    return _POSITIONS.sub("", json.dumps(tree))


def unwrap(node: Node) -> tuple[str, Node]:
    """Return a node's kind and fields."""
    return next(iter(node.items()))


def strings(nodes: list[Node] | None) -> list[str]:
    return [node["String"].get("sval", "") for node in nodes] if nodes else []


def string_nodes(*texts: str) -> list[Node]:
    return [{"String": {"sval": text}} for text in texts]


def string_constant(node: Node) -> str | None:
    constant = node.get("A_Const")
    return constant["sval"].get("sval", "") if constant and "sval" in constant else None


def scalar(node: Node) -> str:
    """Return the text of a constant, or of the word or name that an option is set to."""
    kind, fields = unwrap(node)
    if kind == "A_Const":
        kind = next((key for key in fields if key.endswith("val")), "")
        fields = fields.get(kind, {})
    if kind in ("Integer", "ival"):
        return str(fields.get("ival", 0))
    if kind in ("Boolean", "boolval"):
        return "true" if fields.get("boolval") else "false"
    if names := fields.get("names") or fields.get("items") or fields.get("fields"):
        return ".".join(strings(names))
    return str(fields.get("sval") or fields.get("fval") or "")


def options(definitions: list[Node] | None) -> dict[str, Node | None]:
    """Return the arguments of a list of DefElem nodes by name."""
    return {item["DefElem"]["defname"]: item["DefElem"].get("arg") for item in definitions or ()}


def walk(tree: Node | list[Any]) -> Iterator[tuple[str, Node]]:
    """Yield each dictionary in a tree with the node kind or field name that it is under."""
    pending = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending.extend(reversed(item))
        elif isinstance(item, dict):
            for key, value in list(item.items()):
                if isinstance(value, dict):
                    yield key, value
                pending.append(value)
