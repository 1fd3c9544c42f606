"""What a script for a new database has before and after its tables and objects."""

from collections.abc import Iterator

from smrt_diag.model import (
    Name,
    ObjectKey,
    SchemaObject,
    Table,
    column_key,
    index_key,
    part_key,
)
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.model import PostgresSchema
from smrt_diag_postgres.syntax.names import qualified, quote, quote_all

_Subject = tuple[Name | ObjectKey, str]  # a key of `Schema.comments`, and what follows COMMENT ON


def opening_statements(new: PostgresSchema) -> list[str]:
    """Return the settings under which the texts were printed, and make the default schema."""
    statements = [
        "SET client_encoding = 'UTF8'",
        "SET standard_conforming_strings = on",
        "SET check_function_bodies = off",  # a body may name what comes later
        # An extension's operator has no schema in IS DISTINCT FROM, NULLIF or EXCLUDE.
        f"SET search_path = {quote_all(new.search_path)}",
    ]
    if new.default_schema != "public":  # the model takes it as given
        statements.append(f"CREATE SCHEMA IF NOT EXISTS {quote(new.default_schema)}")
    return statements


def inherited_trigger_states(schema: PostgresSchema) -> Iterator[tuple[str, str]]:
    """Yield a subject and a statement for each trigger that fires otherwise on a partition."""
    # A statement reaches the partitions below its own, so those come later.
    for table in sorted(schema.tables.values(), key=lambda table: len(schema.rule_holders(table))):
        for trait, state in table.traits.items():
            trigger = traits.inherited_trigger(trait)
            if trigger and _has_trigger(schema, table, trigger):
                statement = f"ALTER TABLE {qualified(table.name)} {state} TRIGGER {quote(trigger)}"
                yield f"trigger {trigger} of {schema.display(table.name)}", statement


def _has_trigger(schema: PostgresSchema, table: Table, name: str) -> bool:
    holders = (holder.name for holder in schema.rule_holders(table))
    keys = (ObjectKey(traits.TRIGGER, Name(h.schema, name), h.name) for h in holders)
    return any(key in schema.objects for key in keys)


def comments(schema: PostgresSchema) -> Iterator[tuple[str, str]]:
    """Yield a subject and a statement for each comment on the schema's tables and objects."""
    if not schema.comments:
        return
    subjects = [found for table in schema.tables.values() for found in _of_table(schema, table)]
    for key, item in schema.objects.items():
        subjects.append((key, _object_name(item)))
        if item.kind.has_columns:
            subjects += _of_columns(schema, item.name)
    for commented, target in subjects:
        if text := schema.comments.get(commented):
            yield f"comment on {target}", f"COMMENT ON {target} IS {quote_string(text)}"


def _of_table(schema: PostgresSchema, table: Table) -> Iterator[_Subject]:
    name = qualified(table.name)
    yield table.name, f"TABLE {name}"
    yield from _of_columns(schema, table.name)
    for index in table.indexes:
        target = qualified(Name(table.name.schema, index.name))
        yield index_key(table.name.schema, index.name), f"INDEX {target}"
    for rules in (table.indexes, table.checks, table.foreign_keys):
        for rule in rules:
            yield part_key(table.name, rule.name), f"CONSTRAINT {quote(rule.name)} ON {name}"


def _of_columns(schema: PostgresSchema, relation: Name) -> Iterator[_Subject]:
    for column in schema.columns_of(relation) or ():
        yield column_key(relation, column), f"COLUMN {qualified(relation)}.{quote(column)}"


def _object_name(item: SchemaObject) -> str:
    if item.table:
        return f"{item.kind.upper()} {quote(item.name.name)} ON {qualified(item.table)}"
    if item.kind.is_routine:
        return f"ROUTINE {qualified(item.name)}({item.detail})"
    return (
        f"{'TYPE' if item.kind in traits.TYPE_KINDS else item.kind.upper()} {qualified(item.name)}"
    )
