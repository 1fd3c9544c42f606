"""Finding what would make a repair fail: a taken name, or a need that gets no SQL itself."""

import re
from collections import defaultdict

from smrt_diag.model import Column, ForeignKey, Index, Name, SchemaObject, Table
from smrt_diag.schema.changes import Change
from smrt_diag.spelling import Manual, Repair, Speller

_WORD = re.compile(r'"((?:[^"]|"")+)"|(\w+)')
_DISTINCT_DEFAULT = re.compile("random|uuid|nextval", re.IGNORECASE)
_OWN_NAMESPACE = ("schema", "extension", "function", "procedure", "aggregate", "macro")


class Obstacles:
    """Told of each planned change in order, it knows what will and will not exist."""

    def __init__(self, speller: Speller, changes: list[Change]) -> None:
        self._speller = speller
        self._fold, self._key = speller.dialect.fold, speller.dialect.key
        self._tables = set(speller.live.tables)
        if not speller.adds_constraints:  # inline keys may form a cycle
            declared = (change.declared for change in changes)
            self._tables |= {self._key(part.name) for part in declared if isinstance(part, Table)}
        self._unfixed: dict[str, Change] = {}  # missing tables and objects, by folded name
        self._unfixed_columns: defaultdict[Name, dict[str, Change]] = defaultdict(dict)
        self._unfixed_keys: defaultdict[Name, dict[frozenset[str], Change]] = defaultdict(dict)
        self._same_value_columns: defaultdict[Name, set[str]] = defaultdict(set)
        self._taken = self._live_names() if any(c.live is None for c in changes) else {}

    def _live_names(self) -> dict[Name, str]:
        live = self._speller.live
        taken = {
            Name(key.schema, self._fold(index.name)): f"an index of {live.display(table.name)}"
            for key, table in live.tables.items()
            for index in table.indexes
        }
        taken |= dict.fromkeys(live.tables, "a table")
        return taken | {k.name: f"a {k.kind}" for k, o in live.objects.items() if _is_relation(o)}

    def record(self, change: Change) -> None:
        part, fixed = change.declared, isinstance(change.fix, Repair)
        if isinstance(part, Table | SchemaObject):
            if change.live is None and not fixed:
                self._unfixed[self._fold(part.name.name)] = change
                self._tables.discard(self._key(part.name))
            elif isinstance(part, Table):
                self._tables.add(self._key(part.name))
        elif change.declared_table:
            self._record_part(change, self._key(change.declared_table.name), fixed)

    def _record_part(self, change: Change, table: Name, fixed: bool) -> None:
        part = change.declared
        if isinstance(part, Column) and not fixed and change.aspect in ("", "type"):
            self._unfixed_columns[table][self._fold(part.name)] = change
        elif isinstance(part, Column) and change.live is None and part.default:
            if not _DISTINCT_DEFAULT.search(part.default):
                self._same_value_columns[table].add(self._fold(part.name))
        elif isinstance(part, Index) and part.unique and not fixed and change.aspect != "name":
            self._unfixed_keys[table][self._key_columns(part)] = change

    def find(self, change: Change, repair: Repair) -> Manual | None:
        if holder := self._name_holder(change):
            return Manual(f"Its name is taken by {holder}. Settle that by hand first.")
        if self._gives_all_rows_one_value(change):
            return Manual("All existing rows get the new column's default. Fill it in first.")
        for key in self._foreign_keys(change):
            if self._key(key.target) not in self._tables:
                return Manual(f"It needs the table {self._speller.live.display(key.target)} first.")
        if need := self._unmet_need(change, repair):
            return Manual(f"It has to wait until the {need.subject} is fixed.")
        return None

    def _name_holder(self, change: Change) -> str | None:
        part, table = change.declared, change.declared_table
        if change.live is not None:
            return None
        if isinstance(part, Index) and part.named and table:
            return self._taken.get(self._key(Name(table.name.schema, part.name)))
        if isinstance(part, Table):
            own = [Name(part.name.schema, index.name) for index in part.indexes if index.named]
            holders = (self._taken.get(self._key(name)) for name in (part.name, *own))
            return next(filter(None, holders), None)
        if isinstance(part, SchemaObject) and _is_relation(part):
            return self._taken.get(self._key(part.name))
        return None

    def _gives_all_rows_one_value(self, change: Change) -> bool:
        part, table = change.declared, change.declared_table
        alike = self._same_value_columns[self._key(table.name)] if table else set()
        if isinstance(part, Index):
            return part.unique and not part.where and self._key_columns(part) <= alike
        return isinstance(part, ForeignKey) and set(map(self._fold, part.columns)) <= alike

    def _foreign_keys(self, change: Change) -> list[ForeignKey]:
        if isinstance(change.declared, ForeignKey):
            return [change.declared]
        if isinstance(change.declared, Table) and change.live is None:
            return [] if self._speller.adds_constraints else change.declared.foreign_keys
        return []

    def _unmet_need(self, change: Change, repair: Repair) -> Change | None:
        for key in self._foreign_keys(change):
            columns = frozenset(map(self._fold, key.target_columns))
            if need := self._unfixed_keys[self._key(key.target)].get(columns):
                return need
        if not (self._unfixed or self._unfixed_columns):
            return None
        # A name in the SQL is taken for a use of it. At worst that withholds SQL that would run.
        sql = (
            " ".join(repair.statements) or f"{self._speller.quote(change.table)} {change.expected}"
        )
        words = {
            self._fold(quoted.replace('""', '"') or bare) for quoted, bare in _WORD.findall(sql)
        }
        for word in sorted(words & self._unfixed.keys()):
            return self._unfixed[word]
        for table, unfixed in self._unfixed_columns.items():
            used = self._columns_used(change, table, words)
            for word in sorted(used & unfixed.keys()):
                return unfixed[word]
        return None

    def _columns_used(self, change: Change, table: Name, words: set[str]) -> set[str]:
        if table.name not in words:
            return set()
        used = {
            c
            for k in self._foreign_keys(change)
            if self._key(k.target) == table
            for c in k.target_columns
        }
        owner = change.declared_table
        if owner is None:
            return words
        if self._key(owner.name) == table:
            if not isinstance(change.declared, ForeignKey):
                return words
            used.update(change.declared.columns)
        return set(map(self._fold, used))

    def _key_columns(self, index: Index) -> frozenset[str]:
        return frozenset(self._fold(key.column or "") for key in index.keys)


def _is_relation(found: SchemaObject) -> bool:
    return found.table is None and found.kind not in _OWN_NAMESPACE
