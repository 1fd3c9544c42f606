"""Hinting that a missing thing and an extra one are probably the same under two names."""

from collections import defaultdict
from collections.abc import Hashable

from smrt_diag.change import Change
from smrt_diag.model import Column, SchemaObject, Table


def hint_renames(changes: list[Change]) -> None:
    """Mark each missing thing whose shape only one extra thing has, and the reverse."""
    by_shape: defaultdict[Hashable, list[Change]] = defaultdict(list)
    for change in changes:
        if change.status != "differs" and (shape := _shape(change)):
            by_shape[shape].append(change)
    for alike in by_shape.values():
        if sorted(change.status for change in alike) == ["extra", "missing"]:
            extra, missing = sorted(alike, key=lambda change: change.status)
            missing.renamed_from = extra.name
            missing.note = (
                f"Likely a rename of the live {extra.kind} {extra.name}. "
                "If so, rename it instead, which keeps its contents."
            )


def _shape(change: Change) -> Hashable:
    match change.declared or change.live:
        case Column(type=type_name, not_null=not_null, default=default) if not change.note:
            return change.table, type_name.lower(), not_null, default is None
        case Table(columns=columns) if columns:
            return frozenset(columns)
        case SchemaObject(kind=kind, traits=traits, table=table) if traits:
            return kind, table, frozenset(traits.items())
    return None
