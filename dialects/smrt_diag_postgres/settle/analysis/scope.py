"""What the names in an expression can refer to."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from smrt_diag_postgres.catalog.model import PostgresSchema
from smrt_diag_postgres.settle.analysis.overloads import Resolver
from smrt_diag_postgres.settle.analysis.terms import Term, Type, UnresolvedError
from smrt_diag_postgres.settle.analysis.types import Typed, Types
from smrt_diag_postgres.syntax.names import quote
from smrt_diag_postgres.syntax.parser import Node

_SYSTEM_COLUMNS = {
    "ctid": "tid",
    "tableoid": "oid",
    "xmin": "xid",
    "xmax": "xid",
    "cmin": "cid",
    "cmax": "cid",
}


class Field(NamedTuple):
    name: str
    term: Term


class Source(NamedTuple):
    """An item of a FROM clause, or anything else whose columns can be named."""

    alias: str
    fields: Sequence[Field]
    row: Term  # all of its columns as one value
    schema: str = ""
    open: bool = True  # False if its columns must be qualified


class Query(NamedTuple):
    fields: list[Field]
    clauses: Term

    @property
    def term(self) -> Term:
        """All but the names of its columns."""
        return Term("query", (self.clauses, *(term for _, term in self.fields)))


@dataclass(frozen=True, slots=True)
class Context:
    """All that stays the same throughout one text."""

    types: Types
    resolver: Resolver
    path: tuple[str, ...]  # for functions and operators; pg_catalog comes first
    own: PostgresSchema  # the side that the text comes from
    live: PostgresSchema
    read_expression: Callable[[Node, "Scope"], Term]
    read_statement: Callable[[Node, "Scope"], Query]

    def columns(self, relation: Type) -> dict[str, Typed]:
        """Return the columns that the text's own side knows, with the live side's types.

        A column's type is compared by itself, and should not make its checks differ too.
        """
        live = self.live.columns_of(relation.name)
        if live is None:
            typed = self.types.attributes(relation)
        else:
            typed = {name: self.types.spelled(column.type) for name, column in live.items()}
        names = self.own.columns_of(relation.name) or typed
        return {name: typed.get(name) or Typed(self.types.text) for name in names}


@dataclass(slots=True)
class Scope:
    """One query level. A column's head says where it comes from, so aliases do not count."""

    context: Context
    parent: "Scope | None" = None
    level: int = 0
    sources: list[Source] = field(default_factory=list)
    common_tables: dict[str, Query] = field(default_factory=dict)
    windows: dict[str, Node] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=count)
    is_rule_action: bool = False  # NEW and OLD then count as sources of this level

    @property
    def types(self) -> Types:
        return self.context.types

    def term(self, node: Node) -> Term:
        return self.context.read_expression(node, self)

    def terms(self, nodes: Iterable[Node] | None) -> list[Term]:
        return [self.term(node) for node in nodes or ()]

    def query(self, statement: Node, *, is_rule_action: bool = False) -> Query:
        """Read a statement one level down. Its untyped literals are left untyped."""
        inner = replace(self.inner(), is_rule_action=is_rule_action)
        return self.context.read_statement(statement, inner)

    def inner(self) -> "Scope":
        return Scope(self.context, self, self.level + 1)

    def seeing(self, sources: Iterable[Source]) -> "Scope":
        shared = self.common_tables, self.windows, self.numbers, self.is_rule_action
        return Scope(self.context, self.parent, self.level, list(sources), *shared)

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def new_source(
        self,
        alias: str,
        columns: Iterable[tuple[str, Typed]],
        row_type: Type | None = None,
    ) -> Source:
        """Number a source. A relation's columns go by name, any others by position.

        The heads of the first relation's columns are their plain SQL names.
        """
        number = next(self.numbers)
        prefix = f"{self.level}.{number}." if self.level or number or not row_type else ""
        fields = [
            Field(
                name,
                Term(prefix + (quote(name) if row_type else str(i)), (), found, "column", modifier),
            )
            for i, (name, (found, modifier)) in enumerate(columns)
        ]
        row = Term(f"{prefix}*", (), row_type or self.types.record)
        return Source(alias, fields, row, row_type.name.schema if row_type else "")

    def relation(self, names: Sequence[str], alias: str = "") -> Source:
        row_type = self.types.find(names, relation=True)
        if not row_type:
            raise UnresolvedError(f"relation {'.'.join(names)}")
        columns = self.context.columns(row_type).items()
        return self.new_source(alias or names[-1], columns, row_type)

    def source(self, qualifier: Sequence[str]) -> Source | None:
        for scope in self.outwards():
            for source in scope.sources:
                if source.alias == qualifier[-1] and list(qualifier[-2:-1]) in (
                    [],
                    [source.schema],
                ):
                    return source
        return None

    def own_column(self, name: str) -> Term | None:
        return _column([source for source in self.sources if source.open], name, self.types)

    def column(self, names: Sequence[str]) -> Term | None:
        *qualifier, name = names
        if qualifier:
            source = self.source(qualifier)
            return _column([source], name, self.types) if source else None
        return next(filter(None, (scope.own_column(name) for scope in self.outwards())), None)


def _column(sources: list[Source], name: str, types: Types) -> Term | None:
    for source in sources:
        for candidate in source.fields:
            if candidate.name == name:
                return candidate.term
    if name in _SYSTEM_COLUMNS and (relation := next((s for s in sources if s.schema), None)):
        return Term(name, (relation.row,), types[_SYSTEM_COLUMNS[name]])
    return None


def typed_columns(fields: Iterable[Field]) -> list[tuple[str, Typed]]:
    return [(name, Typed(term.type, term.modifier)) for name, term in fields]


def renamed(fields: Sequence[Field], names: Sequence[str]) -> list[Field]:
    """Give the first fields other names."""
    return [
        Field(names[i], found.term) if i < len(names) else found for i, found in enumerate(fields)
    ]
