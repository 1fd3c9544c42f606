"""Finding what would make a repair fail: a taken name, or a need that gets no SQL itself."""

import re
from collections import defaultdict
from collections.abc import Iterator

from smrt_diag.change import Change, Part
from smrt_diag.model import (
    Aspect,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    KeyKind,
    Name,
    SchemaObject,
    Table,
)
from smrt_diag.speller import Manual, Repair, Speller

_WORD = re.compile(r'(\.?)(?:"((?:[^"]|"")+)"|(\w+))')
_DISTINCT_DEFAULT = re.compile("random|uuid|nextval", re.IGNORECASE)
_UNORDERED_TYPE = re.compile("json|xml", re.IGNORECASE)


class Obstacles:
    """Told of each planned change in order, it knows what the database will still lack.

    A name in an expression is taken for a use of it. At worst that withholds SQL that would run.
    """

    def __init__(self, speller: Speller, drift: list[Change]) -> None:
        self._speller = speller
        self._fold, self._key = speller.dialect.fold, speller.dialect.key
        self._declared, self._live = speller.declared, speller.live
        # Each of these three holds what to call the thing in a sentence.
        self._lacking: dict[Name, str] = {}
        self._lacking_parts: defaultdict[Name, dict[str, str]] = defaultdict(dict)
        self._mistyped: defaultdict[Name, dict[str, str]] = defaultdict(dict)
        self._new_keys: defaultdict[Name, list[Index]] = defaultdict(list)
        # New columns that give all rows one value, with that value.
        self._uniform: defaultdict[Name, dict[str, str | None]] = defaultdict(dict)
        self._taken = self._live_names() if any(c.live is None for c in drift) else {}
        self._record_unplanned({id(change.declared) for change in drift})

    def _live_names(self) -> dict[Name, str]:
        live = self._live
        taken = {
            Name(key.schema, self._fold(index.name)): f"an index of {live.display(table.name)}"
            for key, table in live.tables.items()
            for index in table.indexes
        }
        taken |= dict.fromkeys(live.tables, "a table")
        return taken | {k.name: f"a {k.kind}" for k, o in live.objects.items() if _is_relation(o)}

    def _record_unplanned(self, planned: set[int]) -> None:
        """What a filter hides is missing all the same."""
        display = self._live.display
        for key, table in self._declared.tables.items():
            if live := self._live.tables.get(key):
                for name in table.columns.keys() - live.columns.keys():
                    if id(column := table.columns[name]) not in planned:
                        subject = f"column {column.name} of {display(table.name)}"
                        self._lacking_parts[key][name] = subject
            elif id(table) not in planned:
                self._lacking[key] = f"table {display(table.name)}"
        for object_key, ours in self._declared.objects.items():
            if not (ours.table or id(ours) in planned):
                theirs = self._live.objects.get(object_key)
                self._record_unfixed(ours, theirs, f"{ours.kind} {display(ours.name)}")

    def record(self, change: Change) -> None:
        part, fixed = change.declared, isinstance(change.fix, Repair)
        if isinstance(part, Table | SchemaObject) and change.stands_alone and not fixed:
            # A view that differs may lack any of its columns.
            self._record_unfixed(
                part,
                None if isinstance(part, SchemaObject) and part.kind.has_columns else change.live,
                change.subject,
            )
        elif isinstance(part, Column) and change.declared_table:
            self._record_column(change, part, self._key(change.declared_table.name))
        elif isinstance(part, Index) and change.declared_table and fixed:
            self._new_keys[self._key(change.declared_table.name)].append(part)

    def _record_unfixed(
        self, ours: Table | SchemaObject, theirs: Part | None, subject: str
    ) -> None:
        name = self._key(ours.name)
        if theirs is None:
            self._lacking[name] = subject
        elif isinstance(theirs, SchemaObject) and theirs.kind.has_labels:
            wanted, held = (self._words(" ".join(e.traits.values())) for e in (ours, theirs))
            for label in wanted - held:
                self._lacking_parts[name][label] = subject

    def _record_column(self, change: Change, column: Column, table: Name) -> None:
        name = self._fold(column.name)
        if isinstance(change.fix, Repair):
            varies = column.numbering or column.generated or change.fix.fills
            if not (change.live or varies or _DISTINCT_DEFAULT.search(column.default or "")):
                self._uniform[table][name] = column.default
        elif change.live is None:
            self._lacking_parts[table][name] = change.subject
        elif change.aspect is Aspect.TYPE:
            self._mistyped[table][name] = change.subject

    def find(self, change: Change, repair: Repair) -> Manual | None:
        if holder := self._name_holder(change):
            return Manual(f"Its name is taken by {holder}. Settle that by hand first.")
        if self._gives_all_rows_one_value(change):
            return Manual("All existing rows get the new column's default. Fill it in first.")
        if need := next(self._unmet_needs(change, repair), None):
            return Manual(f"It has to wait until the {need} is fixed.")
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
        if not (table and isinstance(part, Index | ForeignKey)):
            return False
        uniform = self._uniform[self._key(table.name)]
        if isinstance(part, ForeignKey):
            return all(uniform.get(self._fold(name)) for name in part.columns)
        alike = {name for name, value in uniform.items() if value or part.nulls_not_distinct}
        return part.unique and not part.where and self._key_columns(part) <= alike

    def _unmet_needs(self, change: Change, repair: Repair) -> Iterator[str]:
        part, table = change.declared, change.declared_table
        assert part is not None
        if isinstance(part, ForeignKey):
            yield from self._needs_of_key(part)
        elif isinstance(part, Table) and not (change.live or self._speller.adds_constraints):
            for key in part.foreign_keys:
                yield from self._needs_of_key(key)
        if table and not (isinstance(part, Table) and change.live):
            used = self._columns_used(part)
            yield from self._lacking_of(table.name, used, by_type=not _suits_any_type(change))
        if not (self._lacking or self._lacking_parts or self._mistyped):
            return
        sql = " ".join(repair.statements)
        words = self._words(sql)
        subject = part if isinstance(part, SchemaObject) else table
        assert subject is not None
        for name in self._names(sql, subject.name.schema):
            if name in self._lacking:
                yield self._lacking[name]
            if not table or name not in self._declared.tables:  # else its columns are not meant
                yield from self._lacking_of(name, words)

    def _needs_of_key(self, key: ForeignKey) -> Iterator[str]:
        target, columns = self._key(key.target), set(map(self._fold, key.target_columns))
        shown = self._live.display(key.target)
        if target in self._lacking or not self._family(target):
            yield f"table {shown}"
        yield from self._lacking_of(target, columns)
        if self._speller.adds_constraints and target in self._live.tables:
            tables = filter(None, map(self._live.tables.get, self._family(target)))
            indexes = (i for t in tables for i in (*t.indexes, *self._new_keys[self._key(t.name)]))
            if not any(_is_full_key(i) and self._key_columns(i) == columns for i in indexes):
                yield f"unique key ({', '.join(key.target_columns)}) of {shown}"

    def _lacking_of(self, name: Name, used: set[str], *, by_type: bool = True) -> Iterator[str]:
        for owner in self._family(self._key(name)) or [name]:
            parts = self._lacking_parts.get(owner, {})
            if by_type:
                parts = parts | self._mistyped.get(owner, {})
            yield from (subject for word, subject in parts.items() if word in used)

    def _family(self, key: Name) -> list[Name]:
        """Return a table and all that it inherits from, or nothing if there is no such table."""
        table = self._declared.tables.get(key) or self._live.tables.get(key)
        if table is None:
            return []
        return [key, *(name for up in table.parents for name in self._family(self._key(up)))]

    def _columns_used(self, part: Part) -> set[str]:
        match part:
            case Column():
                return {self._fold(part.name), *self._words(part.generated)}
            case CheckConstraint():
                return self._words(part.expression)
            case ForeignKey():
                return set(map(self._fold, part.columns))
            case Index():
                texts = (part.where, *(key.expression for key in part.keys))
                included = map(self._fold, part.include)
                return self._key_columns(part).union(included, *map(self._words, texts))
            case Table():
                own: list[Part] = [*part.columns.values(), *part.indexes, *part.checks]
                return set().union(*map(self._columns_used, own))
        return set()

    def _key_columns(self, index: Index) -> set[str]:
        return {self._fold(key.column or "") for key in index.keys}

    def _tokens(self, sql: str) -> Iterator[tuple[bool, str]]:
        """Yield each word, with whether a dot joins it to the one before."""
        for dot, quoted, bare in _WORD.findall(sql):
            yield bool(dot), self._fold(quoted.replace('""', '"') or bare)

    def _words(self, sql: str | None) -> set[str]:
        return {word for _, word in self._tokens(sql or "")}

    def _names(self, sql: str, home: str) -> list[Name]:
        """Return each name that SQL in the schema `home` may mean."""
        path = ["", self._fold(self._live.default_schema), self._fold(home)]
        names: list[Name] = []
        previous = ""
        for is_qualified, word in self._tokens(sql):
            names += (Name(schema, word) for schema in ([previous] if is_qualified else path))
            previous = word
        return list(dict.fromkeys(names))


def _suits_any_type(change: Change) -> bool:
    part, table = change.declared, change.live_table
    if not (isinstance(part, Index) and table):
        return change.aspect is Aspect.NOT_NULL
    names = [key.column for key in part.keys]
    types = " ".join(column.type for column in table.columns.values() if column.name in names)
    return all(names) and not (part.where or part.method or _UNORDERED_TYPE.search(types))


def _is_full_key(index: Index) -> bool:
    is_key = index.unique or index.constraint is KeyKind.PRIMARY
    return is_key and index.valid and not index.where and not index.deferral


def _is_relation(found: SchemaObject) -> bool:
    return found.table is None and found.kind.shares_table_names
