"""The schema model with the further facts that PostgreSQL needs."""

from dataclasses import dataclass, field
from typing import Literal

from smrt_diag.model import Column, Name, Schema

NameKind = Literal["type", "function", "relation", "operator class", "collation"]


@dataclass(slots=True)
class PostgresSchema(Schema):
    search_path: tuple[str, ...] = ()
    # Every column of views and of tables that inherit some. A declared view's types may be "".
    all_columns: dict[Name, dict[str, Column]] = field(default_factory=dict)
    # The sequences that appear as a column's numbering, and so not as objects.
    numbering_sequences: set[Name] = field(default_factory=set)

    # The rest is known of a live database only.
    version: tuple[int, ...] = ()
    # The schemas that hold a name, extensions' objects included. pg_catalog is listed only
    # for types, and for names that another schema holds too.
    homes: dict[tuple[NameKind, str], set[str]] = field(default_factory=dict)
    # The input type of each default operator class, by access method and qualified name.
    default_classes: dict[tuple[str, str], str] = field(default_factory=dict)

    def columns_of(self, relation: Name) -> dict[str, Column] | None:
        """Return a table's or view's columns in order, inherited ones included."""
        if relation in self.all_columns:
            return self.all_columns[relation]
        return self.tables[relation].columns if relation in self.tables else None
