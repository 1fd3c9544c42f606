"""From the rows of `sqlite_master` to a schema, for the live side and the declared one alike."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from smrt_diag.model import (
    TRIGGER,
    VIEW,
    Name,
    ObjectKey,
    Schema,
    SchemaObject,
    Table,
    Trait,
)
from smrt_diag.text.sql_tokens import fold_ascii
from smrt_diag_sqlite.catalog.tables import TableReader, primary_key
from smrt_diag_sqlite.catalog.virtual import Module, is_shadow
from smrt_diag_sqlite.syntax.lexer import MAIN, Cursor, Entry, without_trailing_comment

DEFINITION = Trait("definition")
EVENT = Trait("event")
ACTION = Trait("action")
OBJECT_KINDS = {"view": VIEW, "trigger": TRIGGER}  # by the type in `sqlite_master`


@dataclass(slots=True)
class StoredSchema(Schema):
    """A schema that remembers its text, so that the same text need not be read again."""

    entries: frozenset[Entry] = frozenset()
    tables_by_text: dict[frozenset[Entry], Table] = field(default_factory=dict)


def build_schema(entries: list[Entry], known: Schema | None = None) -> StoredSchema:
    """A table whose text and indexes are as in `known` is the very same object."""
    schema = StoredSchema(MAIN, entries=frozenset(entries))
    shared = known.tables_by_text if isinstance(known, StoredSchema) else {}
    indexes = defaultdict(list)
    for entry in entries:
        if entry.kind == "index":
            indexes[fold_ascii(entry.table)].append(entry)
    reader, new_tables = TableReader(), []
    for name, entry in user_tables(entries).items():
        text = frozenset((entry, *indexes[name]))
        if (table := shared.get(text)) is None:
            new_tables.append(table := reader.read(entry, indexes[name]))
        schema.tables[Name(MAIN, name)] = schema.tables_by_text[text] = table
    for table in new_tables:
        _fill_in_target_columns(table, schema)
    for kind, read in ((VIEW, _view), (TRIGGER, _trigger)):
        for entry in entries:
            if entry.kind == kind:
                schema.objects[ObjectKey(kind, Name(MAIN, fold_ascii(entry.name)))] = read(entry)
    return schema


def user_tables(entries: Iterable[Entry]) -> dict[str, Entry]:
    """Return all tables but the shadow tables, by folded name."""
    tables = {fold_ascii(entry.name): entry for entry in entries if entry.kind == "table"}
    modules = {name: Module.of(entry) for name, entry in tables.items() if entry.is_virtual}
    return {name: e for name, e in tables.items() if e.is_virtual or not is_shadow(name, modules)}


def _fill_in_target_columns(table: Table, schema: Schema) -> None:
    for position, key in enumerate(table.foreign_keys):
        if not key.target_columns:
            parent = schema.tables.get(Name(MAIN, fold_ascii(key.target.name)))
            if index := parent and primary_key(parent):
                columns = tuple(part.column or "" for part in index.keys)
                table.foreign_keys[position] = replace(key, target_columns=columns)


def _view(entry: Entry) -> SchemaObject:
    cursor = Cursor(entry.body)
    cursor.take("as")  # stays if a list of columns comes first
    return _object(entry, {DEFINITION: cursor.text(cursor.at)}, None)


def _trigger(entry: Entry) -> SchemaObject:
    cursor = Cursor(entry.body)
    timing = "instead of" if cursor.take("instead", "of") else "before"
    if cursor.peek() in ("before", "after"):
        timing = cursor.word()
    event = f"{timing} {cursor.word()}".upper()
    columns = set()
    while cursor.take("of") or cursor.take(","):
        columns.add(fold_ascii(cursor.name()))
    cursor.at += 4 if cursor.peek(2) == "." else 2  # ON and the table
    cursor.take("for", "each", "row")
    if columns:
        event += f" OF {', '.join(sorted(columns))}"
    traits = {EVENT: f"{event} ON {fold_ascii(entry.table)}", ACTION: cursor.text(cursor.at)}
    return _object(entry, traits, Name(MAIN, entry.table))


def _object(entry: Entry, traits: dict[Trait, str], table: Name | None) -> SchemaObject:
    create = (without_trailing_comment(entry.sql),)
    name = Name(MAIN, entry.name)
    return SchemaObject(
        OBJECT_KINDS[entry.kind], name, "", traits, table, create, after_tables=True
    )
