"""Reading tables with their columns, indexes, constraints and sequences."""

import re
from typing import Any, NamedTuple

from smrt_diag.model import (
    CheckConstraint,
    Column,
    Deferral,
    ForeignKey,
    Index,
    IndexKey,
    KeyKind,
    Name,
    ObjectKey,
    Table,
)
from smrt_diag_postgres.catalog import queries, traits
from smrt_diag_postgres.catalog.reader import CHANGED, VIEW_KINDS, ChangedError, Reader
from smrt_diag_postgres.catalog.sequences import Sequence
from smrt_diag_postgres.syntax import clauses
from smrt_diag_postgres.syntax.clauses import when
from smrt_diag_postgres.syntax.names import qualified, quote, split_list

_KEY_CONSTRAINTS = {"p": KeyKind.PRIMARY, "u": KeyKind.UNIQUE, "x": KeyKind.EXCLUSION}
_REPLICA_IDENTITIES = {"f": "FULL", "n": "NOTHING"}
_NO_COLLATION, _DEFAULT_COLLATION = "0", "100"
_DESCENDING, _NULLS_FIRST = 1, 2
_TARGET = 11  # where a constraint's row has the table that it refers to
_CAST_NULL = re.compile(r'\(*NULL(?:\)?::(?:[a-z\d_ .\[\]]|"[^"]*"|\([-\d,]+\))+)+')


class _OperatorClass(NamedTuple):
    method: str
    name: str


class _KeyConstraint(NamedTuple):
    kind: KeyKind | None = None
    deferral: Deferral | None = None
    operators: tuple[str, ...] = ()
    temporal: bool = False


_NO_CONSTRAINT = _KeyConstraint()


def read_tables(reader: Reader) -> list[Table]:
    """Fill in the schema's tables, and return the views' columns and indexes in the same form."""
    tables = _TableReader(reader)
    tables.read_placement()
    tables.read_columns()
    tables.read_indexes(tables.read_constraints())
    if tables.changed:
        raise ChangedError(tables.changed)
    views = []
    for oid, table in tables.tables.items():
        if reader.relations[oid].kind in VIEW_KINDS:
            views.append(table)
        else:
            reader.schema.tables[table.name] = table
    return views


def read_sequences(reader: Reader) -> dict[Name, Sequence]:
    sequences = {}
    for schema, name, table, column, *options in reader.fetch(queries.SEQUENCES):
        sequence = Sequence(*options)
        if table is not None:
            if table not in reader.relations:
                continue
            if reader.names[table] not in reader.schema.tables:
                # Whether it numbers its column is unknown, as the table was not read.
                reason = reader.blocked.get(("pg_class", table), CHANGED)
                reader.skip(ObjectKey(traits.SEQUENCE, Name(schema, name)), reason)
                continue
            sequence.owner = (reader.names[table], column)
        sequences[Name(schema, name)] = sequence
    return sequences


class _TableReader:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.tables = {oid: self._table(oid) for oid in reader.readable}
        self.column_names: dict[int, dict[str, str]] = {}  # by table and printed attnum
        self.changed: set[int] = set()
        self.classes: dict[str, _OperatorClass] = {}
        for oid, method, schema, name, default_for in reader.fetch(queries.OPERATOR_CLASSES):
            self.classes[str(oid)] = _OperatorClass(method, qualified(Name(schema, name)))
            if default_for:
                reader.schema.default_classes[self.classes[str(oid)]] = default_for
        reader.schema.type_collations = dict(reader.fetch(queries.TYPE_COLLATIONS))
        self.collations: dict[str, str] = {}
        self.class_parameters: dict[tuple[int, int], list[str]] = {}
        self.key_options: dict[tuple[object, ...], str] = {}

    def _table(self, oid: int) -> Table:
        relation = self.reader.relations[oid]
        values = {
            traits.PERSISTENCE: when(relation.persistence == "u", "UNLOGGED"),
            traits.ROW_SECURITY: when(relation.row_security, "ENABLE"),
            traits.OWNER_ROW_SECURITY: when(relation.forced_row_security, "FORCE"),
            traits.REPLICA_IDENTITY: when(
                relation.kind != "f", _REPLICA_IDENTITIES.get(relation.replica_identity, "")
            ),
        }
        parents = tuple(self.reader.names[parent] for parent in self.reader.parents.get(oid, ()))
        return Table(relation.name, traits=clauses.present(values), parents=parents)

    def read_placement(self) -> None:
        relations = self.reader.relations
        typed = (oid for (oid,) in self.reader.fetch(queries.TYPED_TABLES) if oid in relations)
        self.reader.schema.typed_tables = {relations[oid].name for oid in typed}
        placed = (o for o, t in self.tables.items() if t.parents or relations[o].kind in "pf")
        labels = (traits.PARTITION_KEY, traits.PARTITION_BOUND, traits.SERVER)
        for oid, *values in self.reader.fetch(queries.PLACEMENT, placed):
            if relations[oid].kind == "p" and values[0] is None:
                self.changed.add(oid)
            self.tables[oid].traits.update(clauses.present(dict(zip(labels, values, strict=True))))

    def read_columns(self) -> None:
        current = None
        for oid, number, name, type_text, not_null, default, rare in self.reader.fetch(
            queries.COLUMNS, self.tables
        ):
            if oid != current:
                current, columns = oid, self.tables[oid].columns
                names = self.column_names[oid] = {}
            names[number] = name
            columns[name] = Column(name, type_text, not_null, default)
            if default == "":
                self.changed.add(oid)
            elif default and _CAST_NULL.fullmatch(default):
                columns[name].default = clauses.NULL
            if rare:
                if _is_stale(default):
                    self.changed.add(oid)
                _complete_column(columns[name], *rare)

    def _names(self, table: int, numbers: str) -> tuple[str, ...]:
        names = self.column_names[table]
        return tuple([names[number] for number in numbers.split()])

    def read_constraints(self) -> dict[int, _KeyConstraint]:
        """Add checks and foreign keys, and return the other constraints by their index."""
        rows = self.reader.fetch(queries.constraints(self.reader.major), self.tables)
        unread = {row[_TARGET] for row in rows if row[_TARGET]} - self.tables.keys()
        for oid, number, name in self.reader.fetch(queries.COLUMN_NAMES, unread):
            self.column_names.setdefault(oid, {})[number] = name
        keys = {}
        for oid, kind, name, valid, index, text, *facts in rows:
            deferrable, deferred, no_inherit, enforced, temporal, *reference = facts
            deferral = clauses.deferral(deferrable, deferred)
            table = self.tables[oid]
            if kind == "f":
                key = self._foreign_key(oid, name, text, *reference)
                key.deferral, key.enforced, key.valid = deferral, enforced, valid
                table.foreign_keys.append(key)
            elif kind == "c" and _is_stale(text or ""):
                self.changed.add(oid)
            elif kind == "c":
                table.checks.append(CheckConstraint(name, text, no_inherit, enforced, valid))
            elif kind == "n":  # NOT VALID, so the column may still hold NULLs
                table.columns[self._names(oid, text)[0]].not_null = False
            else:
                operators = tuple((text or "").split())
                keys[index] = _KeyConstraint(_KEY_CONSTRAINTS[kind], deferral, operators, temporal)
        return keys

    def _foreign_key(self, table: int, name: str, columns: str, *reference: Any) -> ForeignKey:
        target, target_columns, (on_delete, on_update, match), cleared = reference
        return ForeignKey(
            name,
            self._names(table, columns),
            self.reader.names[target],
            self._names(target, target_columns),
            clauses.ACTIONS[on_delete],
            clauses.ACTIONS[on_update],
            set_on_delete=self._names(table, cleared) if cleared else (),
            match_full=match == "f",
        )

    def read_indexes(self, constraints: dict[int, _KeyConstraint]) -> None:
        reader = self.reader
        own = {oid: facts for oid, *facts in reader.fetch(queries.INDEX_RELATIONS)}
        rows = [r for r in reader.fetch(queries.indexes(reader.major), self.tables) if r[1] in own]
        self._read_key_details(rows)
        for row in rows:
            table, oid, numbers, classes, _, _, unique, valid, alike, replica, where, computed = row
            if _is_stale(where) or _is_stale(computed):
                self.changed.add(table)
                continue
            name, storage = own[oid]
            constraint = constraints.get(oid, _NO_CONSTRAINT)
            method = self.classes[classes.partition(" ")[0]].method
            keys = self._keys(row, constraint)
            included = numbers.split()[len(keys) :]
            index = Index(
                name,
                keys,
                unique,
                constraint.kind,
                where,
                self._names(table, " ".join(included)) if included else (),
                None if method == "btree" or constraint.temporal else method,
                alike,
                deferral=constraint.deferral,
                valid=valid,
            )
            if storage:
                index.parameters = clauses.sorted_parameters(clauses.parse_parameters(storage))
            self.tables[table].indexes.append(index)
            if replica:
                self.tables[table].traits[traits.REPLICA_IDENTITY] = f"USING INDEX {quote(name)}"

    def _read_key_details(self, rows: list[tuple[Any, ...]]) -> None:
        used = {oid for listed in {row[5] for row in rows} for oid in listed.split()}
        named = map(int, used - {_NO_COLLATION, _DEFAULT_COLLATION})
        self.collations = dict(self.reader.fetch(queries.COLLATION_NAMES, named))
        # B-tree operator classes take no parameters.
        others = (row[1] for row in rows if self.classes[row[3].split()[0]].method != "btree")
        for oid, number, values in self.reader.fetch(queries.CLASS_PARAMETERS, others):
            self.class_parameters[oid, number - 1] = values

    def _keys(self, row: tuple[Any, ...], constraint: _KeyConstraint) -> tuple[IndexKey, ...]:
        table, oid, numbers, classes, flags, collations = row[:6]
        columns, names = self.tables[table].columns, self.column_names.get(table, {})
        expressions = iter(split_list(row[-1]) if row[-1] else ())
        keys = []
        for place, (number, *details) in enumerate(
            zip(numbers.split(), classes.split(), flags.split(), collations.split(), strict=False)
        ):
            if number == "0" or constraint.operators or self.class_parameters:
                key = (
                    IndexKey(None, next(expressions)) if number == "0" else IndexKey(names[number])
                )
                options = self._options(
                    key, columns, self.class_parameters.get((oid, place)), details
                )
                if constraint.operators:
                    options = options._replace(exclusion_operator=constraint.operators[place])
                keys.append(key._replace(options=options.spell()))
                continue
            column = columns[names[number]]
            alike = (column.type, column.collation, *details)
            if alike not in self.key_options:
                options = self._options(IndexKey(column.name), columns, None, details)
                self.key_options[alike] = options.spell()
            keys.append(IndexKey(column.name, None, self.key_options[alike]))
        if constraint.temporal:
            keys[-1] = keys[-1]._replace(options=clauses.WITHOUT_OVERLAPS)
        return tuple(keys)

    def _options(
        self,
        key: IndexKey,
        columns: dict[str, Column],
        parameters: list[str] | None,
        details: list[str],
    ) -> clauses.KeyOptions:
        class_oid, flags, collation = details
        method, class_name = self.classes[class_oid]
        column = columns.get(key.column or "")
        defaults = self.reader.schema.default_classes
        implied = not parameters and clauses.is_implied_class(defaults, method, class_name, column)
        collation_clause = clauses.key_collation(
            self.collations.get(collation, clauses.DEFAULT_COLLATION),
            key,
            columns,
            self.reader.schema.type_collations.get,
        )
        return clauses.KeyOptions(
            collation_clause,
            when(not implied, class_name),
            clauses.parameters(clauses.parse_parameters(parameters)),
            bool(int(flags) & _DESCENDING),
            bool(int(flags) & _NULLS_FIRST),
        )


def _is_stale(expression: str | None) -> bool:
    """Tell whether an expression's table or column was dropped after our snapshot was taken."""
    return expression is not None and (not expression or '"?dropped?column?"' in expression)


def _complete_column(column: Column, identity: str, generated: str, collation: str | None) -> None:
    column.type = clauses.extension_type(column.type)
    column.collation = collation
    column.numbering = clauses.IDENTITIES.get(identity)
    if generated:
        column.generated, column.default = column.default, None
        column.stored = generated == "s"
