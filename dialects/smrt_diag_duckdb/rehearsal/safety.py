"""Which queries, made of a script's expressions, may be run on live rows."""

from functools import cached_property

from smrt_diag.deploy.rehearsal.stage import UnknownError
from smrt_diag.dialect import Session
from smrt_diag.model import Schema
from smrt_diag.text.sql_tokens import fold_ascii
from smrt_diag_duckdb.session.safety import MACROS
from smrt_diag_duckdb.syntax.parser import Node, Parser, walk

# They are not among the pure scalar functions, but change and reach nothing.
_HARMLESS = frozenset({
    "gen_random_uuid", "random", "uuid", "uuidv4", "uuidv7",
    "row_number", "rank", "dense_rank", "lag", "lead", "first_value", "last_value", "ntile",
    "range", "generate_series", "unnest", "unlist",
})  # fmt: skip
_ROW_MAKERS = ("range", "generate_series", "unnest")


class QueryGuard:
    """A borrowed connection can reach files and the app's functions, so neither may be named."""

    def __init__(self, session: Session, live: Schema, parser: Parser) -> None:
        self._session, self._parser = session, parser
        self._tables = {key.name for key in live.tables}

    def check(self, select: str) -> None:
        """Raise `UnknownError` unless it reads only tables, through built-in functions."""
        trees = self._parser.queries(select)
        if not trees or len(trees) > 1:
            raise UnknownError("its query is of a kind that is not followed; try it on a copy")
        nodes = list(walk(trees[0]))
        entries = (entry for node in nodes for entry in node.get("cte_map", {}).get("map", ()))
        own_names = {fold_ascii(entry["key"]) for entry in entries}
        for node in nodes:
            if name := self._forbidden(node, own_names):
                raise UnknownError(f"it uses {name}, which is never run on rows; try it on a copy")

    def _forbidden(self, node: Node, own_names: set[str]) -> str:
        if node.get("type") == "BASE_TABLE":
            name = fold_ascii(node["table_name"])
            is_ours = (
                name in self._tables
                if node.get("schema_name")
                else name in own_names and "." not in name
            )
            return "" if is_ours else "a file or an unknown table"
        if node.get("type") == "TABLE_FUNCTION":
            name = fold_ascii(node["function"].get("function_name", "a table function"))
            return "" if name in _ROW_MAKERS else name
        if node.get("class") not in ("FUNCTION", "WINDOW"):
            return ""
        name = fold_ascii(node["function_name"])
        function = self._parser.functions.get(name)
        is_inert = name in _HARMLESS or (function is not None and function.is_pure)
        return "" if is_inert and name not in self._macros else name

    @cached_property
    def _macros(self) -> set[str]:
        return {fold_ascii(name) for (name,) in self._session.fetch(MACROS)}
