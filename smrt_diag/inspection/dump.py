"""The schema as SQL: the repair planner's plan for a database that has nothing yet."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from smrt_diag.change import Change, PartKind
from smrt_diag.connection.context import Context
from smrt_diag.connection.provenance import STATIC
from smrt_diag.dialect import Dialect
from smrt_diag.diff.repair.needs import Needs
from smrt_diag.diff.repair.planner import Planner
from smrt_diag.inspection.selection import select
from smrt_diag.model import Name, Schema, SchemaObject, Table, Unchecked
from smrt_diag.redact import holds_credential, scrub
from smrt_diag.redact.literals import DUMP_MARK
from smrt_diag.sources.declared import DeclaredSource
from smrt_diag.speller import Manual, Speller
from smrt_diag.text.escaping import sql_comment, terminated

_CREDENTIAL = "Its SQL would hold a credential."
_INVALID = "It is invalid, and SQL can only make a valid one. Rebuild or drop it."


class Dump(NamedTuple):
    sql: str
    left_out: list[str]  # a sentence for each thing, which the SQL has as a comment too


def dump_schema(context: Context, globs: Sequence[str]) -> Dump:
    """Return the SQL for the whole database, or for what the globs name and all that this needs.

    It has no date and no sizes, so a schema that has not changed gives the same text again.
    """
    with context.connect() as session:
        dialect, whole = session.dialect, session.read_schema()
    schema = _chosen(dialect, whole, globs) if globs else whole
    gaps = [*schema.unchecked, *_invalid_indexes(schema)]
    schema = _in_order_of_names(schema)
    changes = list(_creations(schema))
    speller = dialect.speller(schema, schema.emptied())
    # A dump has the database's own strings, so only a credential withholds a statement.
    steps = Planner(speller, DeclaredSource("the dump", STATIC)).plan(changes)
    refused = [change for change in changes if isinstance(change.fix, Manual)]
    gaps += (Unchecked(c.subject, c.fix.reason) for c in changes if isinstance(c.fix, Manual))
    blocks = [speller.opening_statements(), *(step.repair.statements for step in steps)]
    closing = []
    for subject, statement in _for_what_is_made(speller, refused).closing_statements():
        if holds_credential(statement):
            gaps.append(Unchecked(subject, _CREDENTIAL))
        else:
            closing.append(statement)
    left_out = [f"{gap.object} is left out: {scrub(gap.reason)}" for gap in gaps]
    head = [f"{DUMP_MARK} of a {dialect.title} schema"]
    if left_out:
        head.append(sql_comment(["This dump is incomplete.", *left_out]))
    texts = ("\n".join(map(terminated, block)) for block in (*blocks, closing) if block)
    return Dump("\n\n".join([*head, *texts]) + "\n", left_out)


def _chosen(dialect: Dialect, schema: Schema, globs: Sequence[str]) -> Schema:
    """Return the part of a schema that the globs name, with all without which it cannot be made."""
    speller = dialect.speller(schema, schema.emptied())
    needs = Needs(speller)
    users: dict[Name, list[Change]] = {}
    for change in _creations(schema):
        if isinstance(found := change.declared, Table | SchemaObject):
            holder = found.table if isinstance(found, SchemaObject) else None
            users.setdefault(dialect.key(holder or found.name), []).append(change)
    relations, objects = select(schema, globs)
    waiting = [*relations, *(key.name for key in objects)]
    # SQL can use an extension without naming it.
    waiting += (key.name for key, o in schema.objects.items() if speller.purpose(o) == "library")
    numbered = {sequence: table for (table, _), sequence in schema.numbering_sequences.items()}
    names = set()
    while waiting:
        if (name := waiting.pop()) in names:
            continue
        names.add(name)
        waiting += (Name("", name.schema), numbered.get(name, name))
        for change in users.get(name, ()):
            waiting += _names_needed(change, name, needs, dialect)
    part = copy(schema)
    part.tables = {name: table for name, table in schema.tables.items() if name in names}
    part.objects = {
        key: found
        for key, found in schema.objects.items()
        if dialect.key(found.table or found.name) in names
    }
    return part


def _names_needed(change: Change, name: Name, needs: Needs, dialect: Dialect) -> Iterator[Name]:
    found = change.declared
    yield from (mention.name for mention in needs.of(change))
    if isinstance(found, SchemaObject):  # a body's names are looked up only when it runs
        yield from needs.possible_names(" ; ".join(found.traits.values()), name.schema)
    elif isinstance(found, Table):
        yield from needs.names_used(needs.resolved_sql(change), name.schema)
        yield from (dialect.key(key.target) for key in found.foreign_keys)


def _invalid_indexes(schema: Schema) -> Iterator[Unchecked]:
    for table in schema.tables.values():
        for index in table.indexes:
            if not index.valid:
                yield Unchecked(f"index {index.name} of {schema.display(table.name)}", _INVALID)


def _in_order_of_names(schema: Schema) -> Schema:
    """Return a schema with its tables sorted, and without invalid indexes."""
    ordered = copy(schema)
    ordered.tables = {
        name: replace(table, indexes=[index for index in table.indexes if index.valid])
        for name, table in sorted(schema.tables.items())
    }
    return ordered


def _creations(schema: Schema) -> Iterator[Change]:
    """Yield a change for each table and object, as if it were missing."""
    for table in schema.tables.values():
        name = schema.display(table.name)
        yield Change(PartKind.TABLE, name, name, table, declared_table=table)
    for found in schema.objects.values():
        holder = schema.display(found.table or found.name)
        yield Change(found.kind, holder, found.name.name if found.table else holder, found)


def _for_what_is_made(speller: Speller, refused: list[Change]) -> Speller:
    """Return a speller whose declared schema lacks the tables, keys and objects without SQL."""
    if not refused:
        return speller
    absent = {id(change.declared) for change in refused}
    made = copy(speller.declared)
    made.objects = {key: found for key, found in made.objects.items() if id(found) not in absent}
    made.tables = {
        name: replace(table, foreign_keys=[k for k in table.foreign_keys if id(k) not in absent])
        for name, table in made.tables.items()
        if id(table) not in absent
    }
    return speller.dialect.speller(made, speller.live)
