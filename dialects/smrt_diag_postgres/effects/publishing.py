"""What a table's publications forbid. The server often objects only at the next UPDATE."""

from smrt_diag.model import Name, SchemaObject
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.model import PostgresSchema
from smrt_diag_postgres.syntax.names import words_in


def full_identity_obstacle(live: PostgresSchema, table: Name, *, has_generated: bool) -> str | None:
    """Name a publication under which REPLICA IDENTITY FULL would stop updates and deletes.

    A publication must send every column of the identity. One with a list of columns never does,
    and since version 18 nor does one that leaves generated columns out.
    """
    holders = _with_ancestors(live, table)
    publications = {
        item.name.name: item for item in live.objects.values() if item.kind == traits.PUBLICATION
    }
    for item in live.objects.values():
        if item.kind == traits.PUBLICATION_ENTRY and item.table in holders:
            leaves_columns_out = has_generated or traits.PUBLISHED_COLUMNS in item.traits
        elif item.kind == traits.PUBLICATION:
            leaves_columns_out = has_generated and _takes_in(item, holders)
        else:
            continue
        if leaves_columns_out and _sends_changes(publications.get(item.name.name)):
            return item.name.name
    return None


def _with_ancestors(live: PostgresSchema, table: Name) -> list[Name]:
    parents = live.tables[table].parents if table in live.tables else ()
    return [table, *(name for parent in parents for name in _with_ancestors(live, parent))]


def _takes_in(publication: SchemaObject, tables: list[Name]) -> bool:
    """Tell whether a publication has one of some tables without listing it."""
    schemas = words_in(publication.traits.get(traits.SCHEMAS, ""))
    return traits.ALL_TABLES in publication.traits or any(t.schema in schemas for t in tables)


def _sends_changes(publication: SchemaObject | None) -> bool:
    actions = publication.traits.get(traits.ACTIONS) if publication else None
    return actions is None or "update" in actions or "delete" in actions
