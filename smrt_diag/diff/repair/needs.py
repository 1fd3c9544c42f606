"""What a change's SQL needs from the database, and what it gives to the SQL that follows."""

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
    Mention,
    Name,
    Schema,
    SchemaObject,
    Table,
    Trait,
)
from smrt_diag.speller import Speller

_WORD = re.compile(r'(\.?)(?:"((?:[^"]|"")+)"|(\w+))')


class Needs:
    """Answers for the parts of one declared schema. Every name that it returns is folded."""

    def __init__(self, speller: Speller) -> None:
        self._speller = speller
        self._fold, self._key = speller.dialect.fold, speller.dialect.key
        self._column_traits: defaultdict[str, list[str]] = defaultdict(list)
        for table in speller.declared.tables.values():
            for trait, text in table.traits.items():
                if trait.column:
                    self._column_traits[trait.column].append(text)
        self._declared_parts = self._parts_by_table(speller.declared)
        self._live_parts = self._parts_by_table(speller.live)

    def _parts_by_table(self, schema: Schema) -> dict[Name, list[SchemaObject]]:
        parts: dict[Name, list[SchemaObject]] = {}
        for found in schema.objects.values():
            if found.table:
                parts.setdefault(self._key(found.table), []).append(found)
        return parts

    def parts_of(self, table: Name, *, live: bool = True) -> list[SchemaObject]:
        """Return a table's declared triggers, policies and the like, and then its live ones."""
        declared = self._declared_parts.get(table, [])
        return declared + self._live_parts.get(table, []) if live else declared

    def of(self, change: Change) -> tuple[Mention, ...]:
        """Return the tables and objects without which a change's SQL is sure to fail."""
        part = change.declared
        holders: list[Name] = []
        if isinstance(part, Table) and change.live is None:
            holders += part.parents
        elif isinstance(part, SchemaObject) and part.table:
            holders.append(part.table)
            if part.kind.listed_in:
                holders.append(Name("", part.name.name))
        mentions = [Mention(self._key(name)) for name in holders]
        mentions += self._speller.mentions(self.resolved_sql(change))
        return tuple(dict.fromkeys(mentions))

    def provided_by(self, part: Part | None, table: Table | None) -> list[Mention]:
        """Return the names that exist once a part of `table`, or an object, has been created."""
        if isinstance(part, SchemaObject) and not part.table:
            return [Mention(self._key(part.name), part.kind.is_routine)]
        if isinstance(part, Column) and table and part.numbering:
            sequence = self._speller.sequence_of(table, part)
            return [Mention(self._key(sequence))] if sequence else []
        if isinstance(part, Table):
            provided = [Mention(self._key(part.name))]
            for column in part.columns.values():
                if column.numbering:
                    provided += self.provided_by(column, part)
            return provided
        return []

    def resolved_sql(self, change: Change) -> str:
        """Return the declared texts whose names the engine looks up when the change is made."""
        part, aspect = change.declared, change.aspect
        texts: list[str | None] = []
        if change.live is None:
            texts += _texts(part)
        elif isinstance(part, Table | SchemaObject) and isinstance(aspect, Trait):
            texts.append(None if aspect.opaque else part.traits.get(aspect))
        elif isinstance(part, Column) and aspect is Aspect.TYPE:
            texts.append(part.type)
        elif isinstance(part, Column) and aspect is Aspect.DEFAULT:
            # Tables that inherit the column may have to get their own defaults back.
            texts += [part.default, *self._column_traits.get(part.name, ())]
        return " ; ".join(filter(None, texts))

    def columns_used(self, part: Part | None) -> set[str]:
        """Return the words in a part that may be columns of its table."""
        match part:
            case Column():
                return {self._fold(part.name), *self.words(part.generated)}
            case CheckConstraint():
                return self.words(part.expression)
            case ForeignKey():
                return set(map(self._fold, part.columns))
            case Index():
                texts = (part.where, *(key.expression for key in part.keys))
                included = map(self._fold, part.include)
                return self.key_columns(part).union(included, *map(self.words, texts))
            case Table():
                own: list[Part] = [*part.columns.values(), *part.indexes, *part.checks]
                return set().union(*map(self.columns_used, own))
        return set()

    def key_columns(self, index: Index) -> set[str]:
        return {self._fold(key.column or "") for key in index.keys}

    def lineage(self, name: Name) -> list[Name]:
        """Return a table and all that it inherits from, or nothing if there is no such table."""
        key = self._key(name)
        table = self._speller.declared.tables.get(key) or self._speller.live.tables.get(key)
        if table is None:
            return []
        return [key, *(ancestor for parent in table.parents for ancestor in self.lineage(parent))]

    def words(self, sql: str | None) -> set[str]:
        """Return all that could be a name in some SQL, also within strings."""
        return {word for _, word in self.tokens(sql or "")}

    def names_used(self, sql: str, home: str = "") -> list[Name]:
        """Return what some SQL in the schema `home` names, or may if the speller cannot tell."""
        if self._speller.knows_mentions:
            return [mention.name for mention in self._speller.mentions(sql)]
        return self.possible_names(sql, home)

    def possible_names(self, sql: str, home: str) -> list[Name]:
        """Return each table or object that a word of some SQL in the schema `home` may mean."""
        path = ["", self._fold(self._speller.live.default_schema), self._fold(home)]
        names: list[Name] = []
        previous = ""
        for is_qualified, word in self.tokens(sql):
            schemas = [previous] if is_qualified else path
            names += (Name(schema, word) for schema in schemas)
            previous = word
        return list(dict.fromkeys(names))

    def tokens(self, sql: str) -> Iterator[tuple[bool, str]]:
        """Yield each word, with whether a dot joins it to the one before."""
        for dot, quoted, bare in _WORD.findall(sql):
            yield bool(dot), self._fold(quoted.replace('""', '"') or bare)


def _texts(part: Part | None) -> Iterator[str | None]:
    """Yield the SQL texts of a part. A new table's foreign keys hold none."""
    if isinstance(part, Table | SchemaObject):
        yield from (text for trait, text in part.traits.items() if not trait.opaque)
    match part:
        case Column():
            yield from (part.type, part.collation, part.default, part.generated)
        case CheckConstraint():
            yield part.expression
        case Index():
            yield part.where
            for key in part.keys:
                yield from (key.expression, key.options)
        case Table():
            for column in part.columns.values():
                yield from (column.type, column.collation, column.default, column.generated)
            rules: list[Part] = [*part.indexes, *part.checks]
            for member in rules:
                yield from _texts(member)
