"""Narrowing both schemas to what is to be compared."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import translate
from typing import NamedTuple

from smrt_diag.dialect import Dialect
from smrt_diag.migrations.table import HISTORIES, OwnTables
from smrt_diag.model import Name, ObjectKey, Schema, SchemaObject, Table, Unchecked

_IGNORED_IF_UNDECLARED = OwnTables(HISTORIES)
# A dump declares the history table of the database that it was taken from.
_IGNORED_IF_MISSING = OwnTables(history for history in HISTORIES if not history.app_declares_tables)


class Side(NamedTuple):
    tables: dict[Name, Table]
    objects: dict[ObjectKey, SchemaObject]


class Scope:
    """Both sides without what is filtered out, unreadable, or another tool's bookkeeping."""

    def __init__(
        self,
        dialect: Dialect,
        declared: Schema,
        live: Schema,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
    ) -> None:
        self._dialect, self._display = dialect, live.display
        self._include, self._exclude = _matcher(include), _matcher(exclude)
        default = dialect.fold(live.default_schema)
        gaps = [*declared.unchecked, *live.unchecked]
        self._skipped = {
            dialect.key(Name(default, skip.name))
            if isinstance(skip, Name) and not skip.schema
            else skip
            for _, _, skip in gaps
        }
        self.unchecked: list[Unchecked] = [
            gap for gap in dict.fromkeys(gaps) if self._is_wanted_gap(gap, default)
        ]
        bookkeeping = _bookkeeping(declared, live)
        self._skipped |= bookkeeping
        self._filtered: set[Name | ObjectKey] = set()
        self.declared, self.live = self._narrow(declared), self._narrow(live)
        left_out = Counter({"bookkeeping table": len(bookkeeping), "filtered": len(self._filtered)})
        self.ignored = (declared.ignored | live.ignored) + left_out

    def is_wanted(self, name: Name) -> bool:
        if not (self._include or self._exclude):
            return True
        # A schema has no schema of its own, and "shop.*" means it along with its contents.
        spellings = (self._display(name), ".".join(name) if name.schema else f"{name.name}.")
        if self._exclude and any(map(self._exclude.match, spellings)):
            return False
        return not self._include or any(map(self._include.match, spellings))

    def _is_wanted_gap(self, gap: Unchecked, default_schema: str) -> bool:
        if gap.skip is None:
            return True
        name = gap.skip if isinstance(gap.skip, Name) else gap.skip.name
        return self.is_wanted(Name(name.schema or default_schema, name.name))

    def _narrow(self, schema: Schema) -> Side:
        tables = {k: t for k, t in schema.tables.items() if self._keeps(k, t.name, None)}
        objects = {k: o for k, o in schema.objects.items() if self._keeps(k, o.name, o.table)}
        return Side(tables, objects)

    def _keeps(self, key: Name | ObjectKey, name: Name, owner: Name | None) -> bool:
        if key in self._skipped or (owner and self._dialect.key(owner) in self._skipped):
            return False
        named_out = owner and self._exclude and self._exclude.match(name.name)
        if named_out or not self.is_wanted(owner or name):
            self._filtered.add(key)
            return False
        return True


def _bookkeeping(declared: Schema, live: Schema) -> set[Name]:
    """Return the migration tools' own tables that only one side has."""
    undeclared = live.tables.keys() - declared.tables.keys()
    missing = declared.tables.keys() - live.tables.keys()
    return {
        *(key for key in undeclared if key.name in _IGNORED_IF_UNDECLARED),
        *(key for key in missing if key.name in _IGNORED_IF_MISSING),
    }


def _matcher(globs: Sequence[str]) -> re.Pattern[str] | None:
    return re.compile("|".join(map(translate, globs)), re.IGNORECASE) if globs else None
