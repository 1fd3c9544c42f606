"""Reducing a query's parse tree: aliases and qualifiers give way to what they refer to."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from smrt_diag.model import VIEW, Column, Name, ObjectKey, Schema
from smrt_diag.text.sql_tokens import fold_ascii
from smrt_diag_duckdb.settle.expressions import ExpressionReducer
from smrt_diag_duckdb.syntax.names import DEFAULT_SCHEMA, table_key
from smrt_diag_duckdb.syntax.parser import Node, Parser, walk

_COLUMN_REFERENCE = {"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": ""}
_DEFAULT_ORDER = {"type": "ASCENDING", "null_order": "NULLS LAST"}


class _Source(NamedTuple):
    """An item of a FROM clause."""

    alias: str
    columns: dict[str, Column] | None  # known only for a table


class _Level(NamedTuple):
    """The names that one SELECT or lambda brings in."""

    sources: list[_Source]
    own_names: set[str]  # of output columns or a lambda's parameters
    merges: bool = False  # by USING or NATURAL, so that a bare name can stand for two columns


class QueryReducer(ExpressionReducer):
    """Reduces one query. A column becomes its level, its source's position and its name."""

    def __init__(self, parser: Parser, schema: Schema, home: str, query: Node) -> None:
        super().__init__(parser, schema, home, self._resolve)
        self.levels: list[_Level] = []
        self.common_tables = {
            fold_ascii(entry["key"])
            for node in walk(query)
            for entry in node.get("cte_map", {}).get("map", ())
        }

    def reduce(self, tree: Any) -> Any:
        if not isinstance(tree, dict) or "class" in tree:
            return super().reduce(tree)
        if tree.get("type") == "SELECT_NODE":
            return self.select(tree)
        if tree.get("type") == "BASE_TABLE":
            tree = {**tree, "qualified_name": list(self._table_name(tree))}
        if isinstance(tree.get("key"), str):  # a common table, or a column that a star replaces
            tree = {**tree, "key": fold_ascii(tree["key"])}
        if "null_order" in tree:
            unstated = [key for key in _DEFAULT_ORDER if tree[key] == "ORDER_DEFAULT"]
            tree = tree | {key: _DEFAULT_ORDER[key] for key in unstated}
        if tree.get("type") in ("BASE_TABLE", "SUBQUERY"):  # columns point at it by position
            tree = {**tree, "alias": ""}
        return self.reduce_fields(tree)

    def reduce_expression(self, node: Node) -> Any:
        if node["class"] == "STAR":
            return self._star(node)
        # An arrow that `stored_forms` has left as it is, is JSON's operator.
        if node["class"] == "LAMBDA" and node["syntax_type"] == "LAMBDA_KEYWORD":
            return self._lambda(node)
        return super().reduce_expression(node)

    def select(self, node: Node, names: Sequence[str] = ()) -> Any:
        """Reduce a SELECT. `names` are those that a view gives to the first columns."""
        while inner := self._only_wrapped(node):
            node = inner
        aliases = {fold_ascii(item["alias"]) for item in node["select_list"]}
        sources = list(self._sources(node["from_table"]))
        self.levels.append(_Level(sources, aliases, _merges_columns(node["from_table"])))
        items = [each for item in node["select_list"] for each in self._expanded(item)]
        outputs = [(_output_name(item), self.reduce({**item, "alias": ""})) for item in items]
        if len(names) <= len(items) and not any(item["class"] == "STAR" for item in items):
            renamed = zip(map(fold_ascii, names), outputs, strict=False)
            outputs[: len(names)] = [(name, value) for name, (_, value) in renamed]
            names = ()
        rest = self.reduce_fields(_with_outputs_spelled_out(node, items, sources))
        self.levels.pop()
        return ("select", tuple(map(fold_ascii, names)), tuple(outputs), rest)

    def _only_wrapped(self, node: Node) -> Node | None:
        """Return the query in `SELECT * FROM (query)`. Each export wraps VALUES in one more."""
        [bare] = self.parser.queries("SELECT * FROM t") or [{}]
        source = node["from_table"]
        if source["type"] != "SUBQUERY" or source["column_name_alias"] or source["sample"]:
            return None
        inner: Node = source["subquery"]["node"]
        is_bare = {**node, "from_table": None} == {**bare, "from_table": None}
        return inner if is_bare and inner["type"] == "SELECT_NODE" else None

    def _lambda(self, node: Node) -> Any:
        references = (each for each in walk(node["lhs"]) if "column_names" in each)
        names = {fold_ascii(each["column_names"][0]) for each in references}
        self.levels.append(_Level([], names))
        reduced = self.reduce_fields(node)
        self.levels.pop()
        return reduced

    def _table_name(self, node: Node) -> Name:
        """Return the folded name of what a FROM item means. A common table has no schema."""
        *path, name = node["qualified_name"]["path"]
        if not path and fold_ascii(name) in self.common_tables:
            return table_key(Name("", name))
        at_home = table_key(Name(self.home, name))
        known = at_home in self.schema.tables or ObjectKey(VIEW, at_home) in self.schema.objects
        return table_key(Name(".".join(path) or (self.home if known else DEFAULT_SCHEMA), name))

    def _sources(self, node: Node) -> Iterator[_Source]:
        """Yield the items of a FROM clause from left to right."""
        if node["type"] == "JOIN":
            yield from self._sources(node["left"])
            yield from self._sources(node["right"])
        elif node["type"] == "BASE_TABLE":
            name = self._table_name(node)
            table = None if node["column_name_alias"] else self.schema.tables.get(name)
            yield _Source(fold_ascii(node["alias"]) or name.name, table.columns if table else None)
        elif node["type"] != "EMPTY":
            yield _Source(fold_ascii(node["alias"]), None)

    def _expanded(self, item: Node) -> list[Node]:
        """Spell a plain star out, where the columns are known."""
        if item["class"] != "STAR":
            return [item]
        qualifier = fold_ascii(item["relation_name"])
        sources = [s for s in self.levels[-1].sources if qualifier in ("", s.alias)]
        options = item.keys() - {"class", "type", "relation_name"}  # EXCLUDE, REPLACE and so on
        has_options = any(item[key] for key in options)
        are_columns_known = bool(sources) and all(source.columns for source in sources)
        if has_options or not are_columns_known or self.levels[-1].merges:
            return [item]
        return [
            {**_COLUMN_REFERENCE, "column_names": [source.alias, column]}
            for source in sources
            for column in source.columns or ()
        ]

    def _star(self, node: Node) -> Any:
        qualifier = fold_ascii(node["relation_name"])
        source = self._resolve([qualifier, "*"])[0] if qualifier else None
        return (source, self.reduce_fields({**node, "relation_name": "", "alias": ""}))

    def _resolve(self, parts: list[str]) -> tuple[Any, str | None]:
        """The `Resolver`: seek a column from the innermost level out. In doubt it stays a name."""
        for depth, level in reversed(list(enumerate(self.levels))):
            for position, source in enumerate(level.sources):
                if len(parts) > 1 and parts[0] == source.alias:
                    return _column(depth, position, source, parts[1:])
            owners = _possible_owners(level, parts[0])
            if len(owners) == 1:
                position, source = owners[0]
                is_only_choice = depth == 0 and parts[0] not in level.own_names
                if source.columns or is_only_choice:
                    return _column(depth, position, source, parts)
            if (owners and len(parts) == 1) or parts[0] in level.own_names:
                break
        return ("name", *parts), None


def _possible_owners(level: _Level, column: str) -> list[tuple[int, _Source]]:
    """Return the sources, with their positions, that a bare column name may belong to."""
    possible = [
        (position, source)
        for position, source in enumerate(level.sources)
        if source.columns is None or column in source.columns
    ]
    certain = [(position, source) for position, source in possible if source.columns]
    # Unless a join merges them, a name that two sources had would be refused as ambiguous.
    return certain if certain and not level.merges else possible


def _column(depth: int, position: int, source: _Source, parts: list[str]) -> tuple[Any, str | None]:
    column = source.columns.get(parts[0]) if source.columns and len(parts) == 1 else None
    return ("column", depth, position, *parts), column.type if column else None


def _merges_columns(source: Node) -> bool:
    return any(n.get("using_columns") or n.get("ref_type") == "NATURAL" for n in walk(source))


def _output_name(item: Node) -> str:
    return fold_ascii(item["alias"] or item.get("column_names", [""])[-1])


def _with_outputs_spelled_out(select: Node, items: list[Node], sources: list[_Source]) -> Node:
    """Leave out the select list, and put its items where ORDER BY and GROUP BY point at them."""
    has_star = any(item["class"] == "STAR" for item in items)

    def meant(node: Node, *, by_name: bool) -> Node:
        literal, names = node.get("literal", {}), node.get("column_names", [])
        for position, item in enumerate(items, 1):
            at_position = not has_star and literal == {"kind": "INTEGER", "text": str(position)}
            named = by_name and list(map(fold_ascii, names)) == [fold_ascii(item["alias"])]
            if at_position or named:
                return {**item, "alias": ""}
        return node

    def grouped(node: Node) -> Node:  # here a column wins over an output of the same name
        name = fold_ascii(node.get("column_names", [""])[0])
        is_no_column = all(source.columns and name not in source.columns for source in sources)
        return meant(node, by_name=is_no_column)

    def ordered(modifier: Node) -> Node:
        orders = modifier.get("orders", ())
        spelled = [
            {**each, "expression": meant(each["expression"], by_name=True)} for each in orders
        ]
        return {**modifier, "orders": spelled}

    return {
        **select,
        "select_list": [],
        "modifiers": list(map(ordered, select["modifiers"])),
        "group_expressions": list(map(grouped, select["group_expressions"])),
    }
