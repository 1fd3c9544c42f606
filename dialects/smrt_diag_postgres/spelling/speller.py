"""PostgreSQL's SQL for additive repairs, with the lock that each takes."""

import re
from dataclasses import replace
from functools import cached_property

from smrt_diag.dialect import Dialect
from smrt_diag.model import (
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    IndexKey,
    KeyKind,
    Mention,
    Name,
    NumberingKind,
    ObjectKey,
    Rule,
    Schema,
    SchemaObject,
    Table,
    Trait,
)
from smrt_diag.speller import Blocks, Fix, Lock, Manual, Repair, Speller
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.model import PostgresSchema, postgres_schema
from smrt_diag_postgres.catalog.sequences import LARGEST, SERIAL, next_value
from smrt_diag_postgres.effects import widening
from smrt_diag_postgres.spelling.objects import create_statements, set_firing
from smrt_diag_postgres.syntax import clauses
from smrt_diag_postgres.syntax.clauses import when, words
from smrt_diag_postgres.syntax.names import (
    CATALOG,
    mentions_in,
    qualified,
    quote_all,
    split_list,
    split_name,
    unquote,
    words_in,
)

ACCESS_EXCLUSIVE = Lock("ACCESS EXCLUSIVE", Blocks.READS_AND_WRITES)
_SHARE = Lock("SHARE", Blocks.WRITES)
_SHARE_ROW_EXCLUSIVE = Lock("SHARE ROW EXCLUSIVE", Blocks.WRITES)
_SHARE_UPDATE_EXCLUSIVE = Lock("SHARE UPDATE EXCLUSIVE", Blocks.NOTHING)
# REINDEX also locks the index itself, which the planner opens for nearly every query.
_REINDEXING = Lock("SHARE", Blocks.WRITES_AND_MOST_READS)
_OBJECT_LOCKS = {
    traits.TRIGGER: _SHARE_ROW_EXCLUSIVE,
    traits.POLICY: ACCESS_EXCLUSIVE,
    traits.RULE: ACCESS_EXCLUSIVE,
    traits.VIEW_INDEX: _SHARE,
}
_BODY_CHECK = "check_function_bodies"
_EXTEND_PATH = "SELECT set_config('search_path', current_setting('search_path') || {}, false)"
_SERIAL_TYPES = {"smallint": "smallserial", "integer": "serial", "bigint": "bigserial"}
_SWITCHES = {
    traits.ROW_SECURITY: "{} ROW LEVEL SECURITY",
    traits.OWNER_ROW_SECURITY: "{} ROW LEVEL SECURITY",
    traits.REPLICA_IDENTITY: "REPLICA IDENTITY {}",
}
# A default that calls any other function may be volatile, and so be computed for each row.
_STEADY_CALL = re.compile(r"'(?:[^']|'')*'|::[\w ]+\(|\b(?:now|timezone|\w*json\w*)\(")
_SYMBOL = re.compile(r"[-+*/<>=~!@#%^&|`?]+")
_CALL = re.compile(r'[\w"]\(')


class PostgresSpeller(Speller):
    declared: PostgresSchema
    live: PostgresSchema
    knows_mentions = True  # the declared texts have every name qualified

    def __init__(self, dialect: Dialect, declared: Schema, live: Schema) -> None:
        super().__init__(dialect, postgres_schema(declared), postgres_schema(live))
        self._adoptions: dict[str, list[str]] = {}  # by the new column that owns a new sequence

    def lock(self, table: Name) -> Lock:
        return ACCESS_EXCLUSIVE._replace(table=table)

    def mentions(self, sql: str) -> list[Mention]:
        """An operator is written without its schema, so its symbol may mean any missing one."""
        found = mentions_in(sql)
        if self._missing_operators:
            symbols = set(_SYMBOL.findall(sql))
            found += (Mention(name) for name in self._missing_operators if name.name in symbols)
        return found

    @cached_property
    def _missing_operators(self) -> list[Name]:
        missing = self.declared.objects.keys() - self.live.objects.keys()
        return sorted(key.name for key in missing if key.kind == traits.OPERATOR)

    def sequence_of(self, table: Table, column: Column) -> Name | None:
        return self.declared.numbering_sequences.get((table.name, column.name))

    def stored_rows(self, table: Table, *, inherited: bool) -> str:
        only = not inherited and traits.PARTITION_KEY not in table.traits
        return words(when(only, "ONLY"), super().stored_rows(table, inherited=inherited))

    def column_definition(self, column: Column) -> str:
        if _is_plain_serial(column):
            column = replace(column, type=_SERIAL_TYPES[column.type], numbering=None)
        return super().column_definition(column)

    def column_options(self, column: Column) -> str:
        if column.generated is None:
            return ""
        return "STORED" if column.stored else "VIRTUAL"

    def delete_action(self, key: ForeignKey) -> str:
        return words(key.on_delete, when(key.set_on_delete, f"({quote_all(key.set_on_delete)})"))

    def definition(self, part: Rule) -> str:
        text = super().definition(part)
        if isinstance(part, ForeignKey) and self._is_temporal(part):
            for names in {part.columns, part.target_columns}:
                listed = f"{self.name_list(names[:-1])[:-1]}, PERIOD {self.quote(names[-1])})"
                text = text.replace(self.name_list(names), listed)
        return text

    def _is_temporal(self, key: ForeignKey) -> bool:
        target = self.declared.tables.get(key.target)
        period = IndexKey(key.target_columns[-1], None, clauses.WITHOUT_OVERLAPS)
        return target is not None and any(index.keys[-1] == period for index in target.indexes)

    def index_body(self, index: Index) -> str:
        return clauses.index_body(index)

    def index_statement(self, table: Table, index: Index) -> str:
        name = when(index.named, self.quote(index.name))
        target = self.qualified(table.name)
        return words(
            "CREATE",
            when(index.unique, "UNIQUE"),
            "INDEX",
            name,
            "ON",
            target,
            self.index_body(index),
        )

    def _column(self, table: Table, column: Column) -> tuple[list[str], str, list[str]]:
        """Return a column's definition, with the statements that must come before and after."""
        name = self.quote(column.name)
        sequence = self.sequence_of(table, column)
        usual = Name(table.name.schema, f"{table.name.name}_{column.name}_seq")
        path = clauses.column_path(table.name, column.name)
        adoptions = self._adoptions.get(path, [])
        if not (_is_serial(column) and sequence) or (
            _is_plain_serial(column) and sequence == usual
        ):
            return [], f"{name} {self.column_definition(column)}", adoptions
        size = when(column.type in LARGEST, f"AS {column.type}")
        options = column.numbering.options if column.numbering else ""
        plain = replace(column, numbering=None, default=next_value(sequence))
        return (
            [words("CREATE SEQUENCE", qualified(sequence), size, options)],
            f"{name} {self.column_definition(plain)}",
            [f"ALTER SEQUENCE {qualified(sequence)} OWNED BY {path}", *adoptions],
        )

    def table_statements(self, table: Table) -> list[str]:
        before, elements, after = [], [], []
        for column in table.columns.values():
            first, definition, last = self._column(table, column)
            before += first
            elements.append(definition)
            after += last
        keys = [index for index in table.indexes if index.constraint]
        parts: list[Index | CheckConstraint] = [*keys, *table.checks]
        for place, part in enumerate(parts):
            # Within CREATE TABLE, like keys would be merged and NOT VALID would be ignored.
            is_repeat = isinstance(part, Index) and any(k.keys == part.keys for k in keys[:place])
            if is_repeat or not part.valid:
                after.append(self._add(table, part))
            else:
                elements.append(self.constraint(part))
        for trait in table.traits:
            after += self._column_overrides(table, trait)
        return [*before, self._create(table, elements), *after]

    def _create(self, table: Table, elements: list[str]) -> str:
        listed = "(\n  " + ",\n  ".join(elements) + "\n)" if elements else ""
        parents = ", ".join(map(self.qualified, table.parents))
        bound, key = map(table.traits.get, (traits.PARTITION_BOUND, traits.PARTITION_KEY))
        if bound:
            body = words(f"PARTITION OF {parents}", listed, bound)
        else:
            body = words(listed or "()", when(parents, f"INHERITS ({parents})"))
        persistence, name = table.traits.get(traits.PERSISTENCE), self.qualified(table.name)
        return words("CREATE", persistence, "TABLE", name, body, key and f"PARTITION BY {key}")

    def _column_overrides(self, table: Table, trait: Trait) -> list[str]:
        value = table.traits[trait]
        if trait == traits.INHERITED_NOT_NULL:
            return [self.alter(table, f"ALTER COLUMN {c} SET NOT NULL") for c in split_list(value)]
        if traits.is_inherited_default(trait):
            column = self.quote(trait.column)
            return [self.alter(table, f"ALTER COLUMN {column} SET DEFAULT {value}")]
        return []

    def create_table(self, table: Table) -> Fix:
        if traits.SERVER in table.traits:
            return Manual("Create the foreign table by hand, with its options.")
        if clash := next(filter(None, (self._clash(table, i) for i in table.indexes)), None):
            return clash
        indexes = [self.index_statement(table, i) for i in table.indexes if not i.constraint]
        switches = [self._switch(table, trait) for trait in _SWITCHES if trait in table.traits]
        statements = (*self.table_statements(table), *indexes, *switches)
        existing = [parent for parent in table.parents if parent in self.live.tables]
        lock = _SHARE_UPDATE_EXCLUSIVE if traits.INHERITS in table.traits else ACCESS_EXCLUSIVE
        return Repair(statements, lock.on(*existing))

    def _switch(self, table: Table, trait: Trait) -> str:
        return self.alter(table, _SWITCHES[trait].format(table.traits[trait]))

    def add_column(self, table: Table, column: Column) -> Fix:
        if column.name in (self.live.columns_of(table.name) or ()):
            return Manual("The live table inherits this column.")
        if traits.PARTITION_BOUND in self.live.tables[table.name].traits:
            return Manual("The live table is a partition, which can have no column of its own.")
        if table.name in self.live.typed_tables:
            return Manual("The live table takes its columns from a type; add it to that type.")
        named = mentions_in(column.type) if not column.type.endswith("[]") else []
        domain = (
            self.declared.objects.get(ObjectKey(traits.DOMAIN, named[0].name)) if named else None
        )
        has_value = column.default or column.generated or column.numbering
        rules = domain.traits.keys() if domain else set()
        if traits.NULLABILITY in rules and not (has_value or traits.DOMAIN_DEFAULT in rules):
            return Manual("Existing rows need a value, as the column's domain is NOT NULL.")
        if has_value and (user := widening.row_type_user(self.live, table.name)):
            return Manual(f"PostgreSQL cannot fill it while {user} has this table's row type.")
        before, definition, after = self._column(table, column)
        rewrites = bool(
            column.numbering
            or column.stored
            or _CALL.search(_STEADY_CALL.sub("", column.default or ""))
            or rules & {traits.CHECKS, traits.NULLABILITY}
        )
        statements = (*before, self.alter(table, f"ADD COLUMN {definition}"), *after)
        return Repair(statements, ACCESS_EXCLUSIVE.on(table.name), rewrites)

    def set_default(self, table: Table, column: Column) -> Fix:
        """The new default reaches all descendants, so those that declare their own get it back."""
        trait = traits.inherited_default(column.name)
        action = f"ALTER COLUMN {self.quote(column.name)} SET DEFAULT {column.default}"
        statements = [self.alter(table, action)]
        for child in self.declared.family(table.name):
            if trait in child.traits and child.name in self.live.tables:
                statements += self._column_overrides(child, trait)
        return self.repair(table, *statements)

    def change_type(self, table: Table, column: Column, live_column: Column) -> Fix:
        change = widening.widening(live_column.type, column.type)
        if change is None:
            return super().change_type(table, column, live_column)
        if blocker := widening.obstacle(self.live, table.name, column.name, change):
            return Manual(f"PostgreSQL cannot convert a column that {blocker} depends on.")
        collation = live_column.collation and f"COLLATE {live_column.collation}"
        action = words("ALTER COLUMN", self.quote(column.name), "TYPE", column.type, collation)
        statements = [self.alter(table, action)]
        sequence = self.live.numbering_sequences.get((table.name, column.name))
        if sequence and _is_serial(live_column):
            statements.append(f"ALTER SEQUENCE {qualified(sequence)} AS {column.type}")
        return Repair(tuple(statements), ACCESS_EXCLUSIVE.on(table.name), change.rewrites)

    def add_index(self, table: Table, index: Index) -> Fix:
        if not index.valid:
            return Manual("It is invalid in the declared schema; complete it there.")
        if index.constraint:
            return self.add_constraint(table, index)
        return Repair((self.index_statement(table, index),), _SHARE.on(table.name))

    def _clash(self, table: Table, key: Index) -> Manual | None:
        """A partition has a copy of its parent's primary key, and can have no second one."""
        if key.constraint is not KeyKind.PRIMARY:
            return None
        live = self.live.tables.get(table.name, table)
        is_parent = live is not table and traits.PARTITION_KEY in live.traits
        below = self.live.family(table.name)[1:] if is_parent else []
        # A partition's like key is adopted by its parent's new one.
        rivals = [(t, i) for t in below for i in t.indexes if i.keys != key.keys]
        while traits.PARTITION_BOUND in live.traits and live.parents[0] in self.live.tables:
            live = self.live.tables[live.parents[0]]
            rivals += ((live, index) for index in live.indexes)
        for other, index in rivals:
            if index.constraint == key.constraint:
                return Manual(f"{self.live.display(other.name)} has a primary key already.")
        return None

    def _add(self, table: Table, part: Rule) -> str:
        unvalidated = not part.valid and not isinstance(part, Index)
        return self.alter(
            table, words("ADD", self.constraint(part), when(unvalidated, "NOT VALID"))
        )

    def add_constraint(self, table: Table, part: Rule) -> Fix:
        live = self.live.tables.get(table.name) or Table(table.name)
        keys = (index for index in live.indexes if index.constraint)
        others: list[Rule] = [*keys, *live.checks, *live.foreign_keys]
        if part.named and any(other.name == part.name for other in others):
            return Manual("Another constraint of the table has its name.")
        if isinstance(part, Index) and (clash := self._clash(table, part)):
            return clash
        if isinstance(part, ForeignKey):
            return Repair(
                (self._add(table, part),), _SHARE_ROW_EXCLUSIVE.on(table.name, part.target)
            )
        return self.repair(table, self._add(table, part))

    def validate(self, table: Table, live_part: Rule) -> Fix:
        if not isinstance(live_part, Index):
            action = f"VALIDATE CONSTRAINT {self.quote(live_part.name)}"
            return Repair((self.alter(table, action),), _SHARE_UPDATE_EXCLUSIVE.on(table.name))
        if traits.PARTITION_KEY in self.live.tables[table.name].traits:
            return Manual("Create its index on each partition, and attach them to it.")
        name = self.qualified(Name(table.name.schema, live_part.name))
        return Repair((f"REINDEX INDEX {name}",), _REINDEXING.on(table.name))

    def set_trait(self, table: Table, trait: Trait) -> Fix:
        value, live = table.traits.get(trait), self.live.tables[table.name]
        if value in (None, "NULL", "UNLOGGED", "NOTHING") and trait != traits.PARTITION_KEY:
            return Manual(
                "That would relax the database. Declare it as it is, or change it by hand."
            )
        if trait in _SWITCHES and not str(value).startswith("USING INDEX"):
            return self.repair(table, self._switch(table, trait))
        required = set(split_list(live.traits.get(trait, ""))) <= set(split_list(value or ""))
        is_override = traits.is_inherited_default(trait) or (
            trait == traits.INHERITED_NOT_NULL and required
        )
        if is_override and live.parents == table.parents:
            return self.repair(table, *self._column_overrides(table, trait))
        return Manual(
            "Changing it affects how rows are stored or found. Write the migration by hand."
        )

    def create_object(self, declared: SchemaObject) -> Fix:
        if (
            declared.kind == traits.SEQUENCE
            and declared.name in self.live.numbering_sequences.values()
        ):
            return Manual("It exists, but is owned by the column that it numbers.")
        if declared.kind == traits.OPERATOR:
            return Manual("Create the operator by hand, with its hints for the planner.")
        namesakes = (ObjectKey(k, declared.name, declared.detail) for k in traits.ROUTINE_KINDS)
        if declared.kind in traits.ROUTINE_KINDS and any(k in self.live.objects for k in namesakes):
            return Manual("A routine of another kind has its name and arguments.")
        roles = set(words_in(declared.traits.get(traits.ROLES, "")))
        if absent := sorted(roles - self.live.roles):
            return Manual(f"It needs the role {absent[0]} first.")
        statements = create_statements(declared)
        if owner := declared.traits.get(traits.OWNED_BY):
            *table, column = split_name(owner)
            exists = column in (self.live.columns_of(Name(*table)) or ())
            queue = statements if exists else self._adoptions.setdefault(owner, [])
            queue.append(f"ALTER SEQUENCE {qualified(declared.name)} OWNED BY {owner}")
        language, body = declared.traits.get(traits.LANGUAGE), declared.traits.get(traits.BODY)
        # The server would look up what such a body names, and that may not exist yet.
        if body and (language == "sql" or (language == "plpgsql" and "declare" in words_in(body))):
            statements = [f"SET {_BODY_CHECK} = off", *statements, f"RESET {_BODY_CHECK}"]
        home = declared.traits.get(traits.IN_SCHEMA)
        if home and unquote(home) not in (CATALOG, *self.live.search_path):
            # Until it is installed, the bare names that mean its members cannot be qualified.
            statements.append(_EXTEND_PATH.format(quote_string(f", {home}")))
        return Repair(tuple(statements), _object_locks(declared))

    def alter_object(self, declared: SchemaObject, live: SchemaObject, trait: Trait) -> Fix:
        value, name = declared.traits.get(trait), qualified(declared.name)
        if trait == traits.LABELS:
            return _add_labels(
                name, split_list(value or ""), split_list(live.traits.get(trait, ""))
            )
        if trait == traits.STATE and live.traits.get(trait) == "DISABLE":
            return Repair((set_firing(declared),), _object_locks(declared))
        if trait == traits.DOMAIN_DEFAULT and value:
            return Repair((f"ALTER DOMAIN {name} SET DEFAULT {value}",))
        return super().alter_object(declared, live, trait)


def _object_locks(item: SchemaObject) -> tuple[Lock, ...]:
    """Return the locks that creating or enabling an object takes on its table."""
    return _OBJECT_LOCKS[item.kind].on(item.table) if item.table else ()


def _is_serial(column: Column) -> bool:
    return column.numbering is not None and column.numbering.kind is NumberingKind.SERIAL


def _is_plain_serial(column: Column) -> bool:
    return column.numbering == SERIAL and column.not_null and column.type in _SERIAL_TYPES


def _add_labels(enum: str, declared: list[str], live: list[str]) -> Fix:
    if [label for label in declared if label in live] != live:
        return Manual("Labels can only be added in place, not removed or reordered.")
    statements = []
    for place, label in enumerate(declared):
        if label not in live:
            following = next((other for other in declared[place:] if other in live), None)
            position = following and f"BEFORE {following}"
            statements.append(words(f"ALTER TYPE {enum} ADD VALUE {label}", position))
    return Repair(tuple(statements), commits=True)
