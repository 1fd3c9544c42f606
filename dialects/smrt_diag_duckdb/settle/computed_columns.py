"""The columns of CREATE TABLE AS that have no alias.

Each is named by its expression, which every release prints in its own way.
"""

from contextlib import closing
from typing import Any

from smrt_diag.dialect import Limits
from smrt_diag.model import Name, Schema, Unchecked, column_key
from smrt_diag_duckdb.settle.expressions import ExpressionReducer
from smrt_diag_duckdb.settle.stored_forms import in_one_form
from smrt_diag_duckdb.syntax.parser import Parser

_UNPAIRED = "DuckDB names it by its expression, and releases differ in that; give it an alias"


def take_live_names(
    declared: Schema, live: Schema, computed: dict[Name, set[str]], limits: Limits
) -> None:
    """Give each computed column the name of the live one that spells the same expression.

    Two at one position whose names cannot be read as expressions are listed as unchecked.
    """
    with closing(Parser(limits)) as parser:
        for key, names in computed.items():
            table, stored = declared.tables[key], live.tables[key].columns
            extra = {
                name: _meaning(parser, declared, column.name)
                for name, column in stored.items()
                if name not in table.columns
            }
            at_same_position = dict(zip(table.columns, stored, strict=False))
            new_keys = {}
            for name in sorted(names):
                column = table.columns[name]
                meaning = _meaning(parser, declared, column.name)
                same = [other for other in extra if meaning is not None and extra[other] == meaning]
                neighbour = at_same_position.get(name, "")
                if same:
                    new_keys[name] = twin = neighbour if neighbour in same else same[0]
                    column.name = stored[twin].name
                    del extra[twin]
                elif neighbour in extra and None in (meaning, extra[neighbour]):
                    for each in (name, neighbour):
                        label = f"column {declared.display(table.name)}.{each}"
                        declared.unchecked.append(
                            Unchecked(label, _UNPAIRED, column_key(key, each))
                        )
            table.columns = {new_keys.get(name, name): c for name, c in table.columns.items()}


def _meaning(parser: Parser, schema: Schema, name: str) -> Any:
    """Return the reduced form of the expression that a name spells, or None."""
    if (tree := in_one_form(parser.expression(name))) is None:
        return None
    reducer = ExpressionReducer(
        parser, schema, schema.default_schema, lambda parts: (("column", *parts), None)
    )
    return reducer.reduce(tree)
