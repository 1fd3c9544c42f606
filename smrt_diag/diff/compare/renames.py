"""Hinting that a missing thing and an extra one are probably the same under two names."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable

from smrt_diag.change import Change, PartKind, Status
from smrt_diag.model import Column, SchemaObject, Table

_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])|\d+")  # of snake_case and camelCase
_SHORTEST_ABBREVIATION = 4
_LEAST_SIMILARITY = 0.85  # lets in color and colour, but not min_price and max_price


def hint_renames(changes: list[Change]) -> None:
    """Add a note to each missing thing that matches exactly one extra thing, and the reverse."""
    by_shape: defaultdict[Hashable, list[Change]] = defaultdict(list)
    for change in changes:
        if change.status is not Status.DIFFERS and (shape := _shape(change)):
            by_shape[shape].append(change)
    for alike in by_shape.values():
        for missing, extra in _sole_matches(alike):
            missing.renamed_from = extra.name
            missing.note = (
                f"Likely a rename of the live {extra.kind} {extra.name}. "
                "If so, rename it instead, which keeps its contents."
            )


def _shape(change: Change) -> Hashable:
    """Return what a rename leaves as it is, or None if that is too little to go by."""
    match change.declared or change.live:
        case Column(type=type_name, not_null=not_null, default=default) if not change.note:
            return change.table, type_name.lower(), not_null, default is None
        case Table(columns=columns) if columns:
            return frozenset(columns)
        case SchemaObject(kind=kind, traits=traits, table=table) if traits:
            return kind, table, frozenset(traits.items())
    return None


def _sole_matches(alike: list[Change]) -> list[tuple[Change, Change]]:
    """Pair missing with extra things of one shape, where neither has another candidate."""
    missing = [change for change in alike if change.status is Status.MISSING]
    extra = [change for change in alike if change.status is Status.EXTRA]
    if alike[0].kind is not PartKind.COLUMN:
        return [(missing[0], extra[0])] if len(missing) == len(extra) == 1 else []
    # Unrelated columns often have one shape, so their names must be related too.
    pairs = [(new, old) for new in missing for old in extra if _are_related(new.name, old.name)]
    uses = Counter(change.name for pair in pairs for change in pair)
    return [(new, old) for new, old in pairs if uses[new.name] == uses[old.name] == 1]


def _are_related(first: str, second: str) -> bool:
    """Say whether one name is the other respelled, shortened, or with words added."""
    from difflib import SequenceMatcher

    if re.findall(r"\d+", first) != re.findall(r"\d+", second):  # such as line1 and line2
        return False
    words = [[word.lower() for word in _WORD.findall(name)] for name in (first, second)]
    fewer, more = sorted(map(set, words), key=len)
    short, long = sorted(map("".join, words), key=len)
    return (
        (bool(fewer) and fewer <= more)
        or (len(short) >= _SHORTEST_ABBREVIATION and long.startswith(short))
        or SequenceMatcher(None, short, long).ratio() >= _LEAST_SIMILARITY
    )
