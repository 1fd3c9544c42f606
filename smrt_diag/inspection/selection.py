"""What the globs of a call name in a database."""

from collections.abc import Sequence
from typing import NamedTuple

from smrt_diag.diff.globs import Globs
from smrt_diag.errors import ArgumentError
from smrt_diag.model import Name, ObjectKey, Schema, SchemaObject, Table, Unchecked

Relation = Table | SchemaObject
"""A table or a view."""


class Selection(NamedTuple):
    relations: dict[Name, Relation]  # by folded name
    objects: dict[ObjectKey, SchemaObject]  # the others, less the parts of tables


def select(schema: Schema, globs: Sequence[str]) -> Selection:
    """Return what the globs name, or all if there are none.

    Raises `ArgumentError` for a glob that names nothing, not even what could not be read.
    """
    relations: dict[Name, Relation] = dict(schema.tables)
    objects = {}
    for key, found in schema.objects.items():
        if found.kind.has_columns:
            relations[key.name] = found
        elif not found.table:
            objects[key] = found
    if not globs:
        return Selection(relations, objects)
    names = [schema.display(relation.name) for relation in relations.values()]
    # A name such as `log[2024]` means itself, and not the pattern that it looks like.
    patterns = Globs([_literal(glob) if glob in names else glob for glob in globs], schema, ())
    chosen = Selection(
        {key: found for key, found in relations.items() if patterns.names(found.name)},
        {key: found for key, found in objects.items() if patterns.names(found.name)},
    )
    for gap in schema.unchecked:
        if name := _subject(gap):
            patterns.names(name)
    if patterns.unmatched:
        raise ArgumentError(_no_match(patterns.unmatched[0], names))
    return chosen


def _literal(name: str) -> str:
    return name.replace("[", "[[]")


def _subject(gap: Unchecked) -> Name | None:
    return gap.skip.name if isinstance(gap.skip, ObjectKey) else gap.skip


def _no_match(glob: str, names: list[str]) -> str:
    from difflib import get_close_matches

    in_other_schemas = [name for name in names if name.lower().endswith(f".{glob.lower()}")]
    near = in_other_schemas or get_close_matches(glob, names, n=1)
    hint = f"did you mean {near[0]}?" if near else "name none to list the tables"
    return f"nothing in the database matches {glob}; {hint}"
