"""Which declared expressions may be evaluated on live rows."""

from contextlib import closing

from smrt_diag.dialect import Limits, Session
from smrt_diag.model import Table
from smrt_diag.text.sql_tokens import fold_ascii
from smrt_diag_duckdb.syntax.parser import Node, Parser, walk

# The classes of node that do nothing but compute from their children.
_INERT = frozenset({
    "CONSTANT", "CAST", "TYPE", "COMPARISON", "CONJUNCTION", "OPERATOR", "BETWEEN", "CASE",
    "COLLATE", "LAMBDA",
})  # fmt: skip


def safe_expression(session: Session, expression: str, table: Table, limits: Limits) -> str | None:
    """Return an expression if it is safe to evaluate, and None if not.

    It may use the table's columns, and built-in functions that have no effects and that no macro
    in the file shadows.
    """
    macros = {fold_ascii(name) for (name,) in session.fetch(MACROS)}
    with closing(Parser(limits)) as parser:

        def is_safe(sql: str) -> bool:
            tree = parser.expression(sql)
            return tree is not None and all(
                is_safe_node(node) for node in walk(tree) if "class" in node
            )

        def is_safe_node(node: Node) -> bool:
            if node["class"] == "COLUMN_REF":
                column = table.columns.get(fold_ascii(node["column_names"][0]))
                return column is not None and is_safe(column.generated or "NULL")
            if node["class"] == "FUNCTION":
                name = fold_ascii(node["function_name"])
                function = parser.functions.get(name)
                return function is not None and function.is_pure and name not in macros
            return node["class"] in _INERT

        return expression if is_safe(expression) else None


MACROS = "SELECT function_name FROM system.main.duckdb_functions() WHERE NOT internal"
