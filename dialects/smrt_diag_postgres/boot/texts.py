"""Finding and rewriting the stored SQL that depends on a relation, column, type or function."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from smrt_diag.model import (
    CheckConstraint,
    Column,
    Index,
    Mention,
    Name,
    SchemaObject,
    Table,
    part_key,
)
from smrt_diag_postgres.boot.binding import no_scope
from smrt_diag_postgres.boot.printing import print_expression, print_partition_key
from smrt_diag_postgres.boot.scopes import ColumnScope, Source, Walker, row_scope
from smrt_diag_postgres.boot.state import Key, Relation, State
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.assembly import key_of, sql_traits
from smrt_diag_postgres.syntax import parser
from smrt_diag_postgres.syntax.names import mentions_in, qualified
from smrt_diag_postgres.syntax.parser import Node

Holder = Column | Index | CheckConstraint | Table | SchemaObject
Role = Literal["name", "default", "expression"] | traits.Form


class Text(NamedTuple):
    """One piece of stored SQL."""

    sql: str
    role: Role
    holder: Holder
    relation: Relation | None  # the one that holds a column, index or check
    store: Callable[[str], None]  # puts new SQL in its place

    @property
    def owner(self) -> Key | None:
        """The relation, index or object that is unchecked if this text is in doubt."""
        if isinstance(self.holder, Index) and self.relation and not self.holder.constraint:
            return part_key(self.relation.name, self.holder.name)
        if isinstance(self.holder, SchemaObject):
            return key_of(self.holder)
        return self.relation.key if self.relation else None


def table_texts(relation: Relation) -> Iterator[Text]:
    """Yield the SQL in a relation's columns, checks, indexes and partition key."""

    def fields(holder: Holder, **roles: Role) -> Iterator[Text]:
        for field, role in roles.items():
            if sql := getattr(holder, field):
                yield Text(sql, role, holder, relation, partial(setattr, holder, field))

    table = relation.table
    for column in table.columns.values():
        yield from fields(
            column, type="name", collation="name", default="default", generated="expression"
        )
    for check in table.checks:
        yield from fields(check, expression="expression")
    for index in table.indexes:
        yield from fields(index, where="expression")
        for place, key in enumerate(index.keys):
            if key.expression:
                store = partial(set_key, index, place, "expression")
                yield Text(key.expression, "expression", index, relation, store)
            if key.options:
                store = partial(set_key, index, place, "options")
                yield Text(key.options, "name", index, relation, store)
    if sql := table.traits.get(traits.PARTITION_KEY):
        store = partial(table.traits.__setitem__, traits.PARTITION_KEY)
        yield Text(sql, "partition key", table, relation, store)


def set_key(index: Index, place: int, field: str, value: str) -> None:
    """Replace one field of the index's key at a position."""
    keys = list(index.keys)
    keys[place] = keys[place]._replace(**{field: value})
    index.keys = tuple(keys)


def object_texts(item: SchemaObject) -> Iterator[Text]:
    """Yield the SQL in those traits of an object whose names the server tracks."""
    for label, sql in list(sql_traits(item)):
        store = partial(item.traits.__setitem__, label)
        yield Text(sql, traits.form_of(label) or "name", item, None, store)


def all_texts(state: State) -> Iterator[Text]:
    yield from (text for item in state.objects.values() for text in object_texts(item))
    yield from (text for relation in state.relations.values() for text in table_texts(relation))


def texts_naming(state: State, mention: Mention) -> list[Text]:
    """Return the texts that name a relation, type, collation or routine."""
    needle = qualified(mention.name)
    texts = [
        text
        for item in state.objects.values()
        if any(needle in sql for sql in item.traits.values())
        for text in object_texts(item)
    ]
    if mention.name in state.mentioned:
        relations = (r for r in state.relations.values() if _may_name(r.table, needle))
        texts += (text for relation in relations for text in table_texts(relation))
    return [text for text in texts if needle in text.sql and mention in mentions_in(text.sql)]


def _may_name(table: Table, needle: str) -> bool:
    """Say quickly whether any of a table's SQL holds the needle, without building `Text`s."""
    for column in table.columns.values():
        if needle in f"{column.type}{column.default}{column.generated}{column.collation}":
            return True
    texts: list[str | None] = [check.expression for check in table.checks]
    texts += table.traits.values()
    for index in table.indexes:
        texts.append(index.where)
        for key in index.keys:
            texts += (key.expression, key.options)
    return any(needle in sql for sql in texts if sql)


def texts_over(state: State, relation: Relation) -> list[Text]:
    """Return the texts that may read a relation's columns."""
    own = [text for item in state.parts_of(relation.name) for text in object_texts(item)]
    others = [
        text
        for text in texts_naming(state, Mention(relation.name))
        if isinstance(text.holder, SchemaObject) and text.holder.table != relation.name
    ]
    return [*table_texts(relation), *own, *others]


def visit_text(walker: Walker, text: Text) -> None:
    """Run a walker over a text, and store the result if it changed the tree."""
    state, holder = walker.state, text.holder
    if isinstance(holder, SchemaObject):
        table = holder.table
    else:
        table = text.relation.name if text.relation else None
    scope = row_scope(state, table) if table else no_scope()
    if table and text.role in ("trigger condition", "statement"):
        scope = row_scope(state, table, "new", "old")

    printer: Callable[[Node], str]
    if text.role in ("expression", "row condition", "trigger condition"):
        tree, printer = parser.parse_expression(text.sql), print_expression
    elif text.role in ("query", "statement"):
        tree, printer = parser.parse(text.sql)[0], parser.deparse
    elif text.role == "SQL body":
        tree, printer = parser.parse_sql_body(text.sql), parser.deparse_sql_body
    elif text.role == "partition key":
        tree, printer = parser.parse_partition_key(text.sql), print_partition_key
    else:
        return
    before = parser.fingerprint(tree)
    walker.visit(tree, scope)
    if parser.fingerprint(tree) != before:
        text.store(printer(tree))


class _ColumnFinder(Walker):
    def __init__(self, state: State, relation: Name, column: str) -> None:
        super().__init__(state)
        self.wanted = (relation, column)
        self.found = False

    def on_column(
        self, reference: Node, source: Source, column: str | None, scope: ColumnScope
    ) -> None:
        if (source.relation, column) == self.wanted:
            self.found = True

    def on_merge(self, columns: list[str], sources: list[Source]) -> None:
        relation, column = self.wanted
        if column in columns and any(source.relation == relation for source in sources):
            self.found = True


def texts_reading(state: State, relation: Relation, column: str) -> Iterator[Text]:
    """Yield the texts that read one column of a relation."""
    needle = column.replace('"', '""')
    for text in texts_over(state, relation):
        if needle in text.sql:
            finder = _ColumnFinder(state, relation.name, column)
            visit_text(finder, text)
            if finder.found:
                yield text
