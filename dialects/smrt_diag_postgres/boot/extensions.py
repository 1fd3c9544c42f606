"""CREATE and ALTER EXTENSION."""

from smrt_diag.model import Name, ObjectKey, SchemaObject
from smrt_diag_postgres.boot.state import (
    State,
    set_trait,
)
from smrt_diag_postgres.boot.user_types import add_new
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax.names import quote
from smrt_diag_postgres.syntax.parser import Node, options, scalar


def create_extension(state: State, statement: Node) -> None:
    """Apply CREATE EXTENSION. A schema or version left open is later taken from the database."""
    if statement["extname"] == "plpgsql":  # every database has it
        return
    given = options(statement.get("options"))
    name = Name("", statement["extname"])
    extension = SchemaObject(traits.EXTENSION, name)
    if schema := given.get("schema"):
        set_trait(extension, traits.IN_SCHEMA, quote(scalar(schema)))
    if version := given.get("new_version"):
        set_trait(extension, traits.VERSION, scalar(version))
    state.extension_homes.setdefault(name, state.creation_schema())
    add_new(state, extension, statement)


def alter_extension(state: State, statement: Node) -> None:
    """Apply ALTER EXTENSION ... UPDATE. Without TO, the version is left open."""
    version = options(statement.get("options")).get("new_version")
    if extension := state.objects.get(ObjectKey(traits.EXTENSION, Name("", statement["extname"]))):
        set_trait(extension, traits.VERSION, scalar(version) if version else None)
