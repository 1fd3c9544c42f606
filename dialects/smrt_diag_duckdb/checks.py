"""DuckDB's health checks: sequences that will fail an insert, and a log that keeps growing."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from smrt_diag.codes import duckdb as codes
from smrt_diag.dialect import EngineFinding, Session
from smrt_diag.errors import ReadError
from smrt_diag.model import Name, Unchecked
from smrt_diag.system.database_files import file_state, sidecar
from smrt_diag.system.textfiles import MIB
from smrt_diag.text.sql_tokens import unquote
from smrt_diag_duckdb.syntax.names import DEFAULT_SCHEMA, LEXER, dotted_name, quote, table_key

LARGE_LOG = 256 * MIB  # DuckDB checkpoints at 16 MiB
_NEARLY_SPENT = 0.9
_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128}
_DRAWS = re.compile(r"nextval\(('(?:[^']|'')*')\)")
_NEXT_VALUE = re.compile(r" START (-?\d+) NO CYCLE;$")


class _Sequence(NamedTuple):
    name: Name
    step: int
    next_value: int
    first: int
    last: int


class _Filled(NamedTuple):
    """An integer column whose default is a sequence's next value."""

    catalog: str
    table: Name
    column: str
    type: str
    is_key: bool

    @property
    def label(self) -> str:
        return f"{_label(self.table)}.{self.column}"


def run_checks(session: Session, path: Path | None) -> Iterator[EngineFinding | Unchecked]:
    try:
        sequences = _sequences(session)
    except ReadError as error:
        sequences = {}
        yield Unchecked("sequences", str(error))
    for sequence, columns in sequences.items():
        yield from _near_limit(sequence, columns)
        for column in columns:
            try:
                yield from _behind(session, sequence, column)
            except ReadError as error:
                yield Unchecked(f"the sequence of {column.label}", str(error))
    log = path and file_state(sidecar(path, ".wal"))
    if log and log[0] > LARGE_LOG:
        message = f"the write-ahead log holds {log[0] // MIB} MiB"
        yield EngineFinding(codes.LARGE_LOG, message, {"bytes": log[0]})


def _sequences(session: Session) -> dict[_Sequence, list[_Filled]]:
    """Return each sequence that does not cycle, with the columns that it fills."""
    by_name = {}
    for schema, name, step, low, high, sql in session.fetch(_SEQUENCES):
        if position := _NEXT_VALUE.search(sql):  # no column of the catalog holds it
            ends = (low, high) if step > 0 else (high, low)
            sequence = _Sequence(Name(schema, name), step, int(position[1]), *ends)
            by_name[table_key(sequence.name)] = sequence
    filled: dict[_Sequence, list[_Filled]] = {sequence: [] for sequence in by_name.values()}
    rows = session.fetch(_FILLED_COLUMNS) if filled else []
    for catalog, schema, table, column, type_, default, is_key in rows:
        if (call := _DRAWS.fullmatch(default)) and type_.removeprefix("U") in _BITS:
            *path, name = dotted_name(LEXER.tokens(unquote(call[1])))[0] or [""]
            keys = (table_key(Name(home, name)) for home in path[-1:] or (schema, DEFAULT_SCHEMA))
            if key := next((key for key in keys if key in by_name), None):
                found = _Filled(catalog, Name(schema, table), column, type_, is_key)
                filled[by_name[key]].append(found)
    return filled


def _near_limit(sequence: _Sequence, columns: list[_Filled]) -> Iterator[EngineFinding]:
    ends = [(sequence.last, "its limit")]
    ends += [(_type_limit(c.type, sequence.step), f"the limit of {c.label}") for c in columns]
    last, what = min(ends) if sequence.step > 0 else max(ends)
    first = max(sequence.first, 0) if last > 0 < sequence.step else sequence.first
    left = max(0, (last - sequence.next_value) // sequence.step + 1)
    if left <= (1 - _NEARLY_SPENT) * ((last - first) // sequence.step + 1):
        name = _label(sequence.name)
        message = f"the sequence {name} has {left:,} values left before {what}"
        evidence = {"sequence": name, "valuesLeft": left, "limit": last}
        yield EngineFinding(codes.SEQUENCE_NEAR_LIMIT, message, evidence)


def _type_limit(type_: str, step: int) -> int:
    bits = _BITS[type_.removeprefix("U")]
    low = 0 if type_.startswith("U") else -(1 << bits - 1)
    return low + (1 << bits) - 1 if step > 0 else low


def _behind(session: Session, sequence: _Sequence, filled: _Filled) -> Iterator[EngineFinding]:
    if not filled.is_key:
        return
    ahead = f"(t.{quote(filled.column)}::HUGEINT - ({sequence.next_value:d}))"
    table = quote(filled.catalog, *filled.table)
    [(rows,)] = session.fetch(
        f"SELECT count(*) FROM {table} AS t "
        f"WHERE t.{quote(filled.column)} {'>=' if sequence.step > 0 else '<='} ? "
        f"AND {ahead} % ? = 0",
        [sequence.next_value, sequence.step],
    )
    if rows:
        name = _label(sequence.name)
        message = f"the sequence {name} has yet to reach {rows:,} of the values in {filled.label}"
        evidence = {"sequence": name, "table": _label(filled.table), "column": filled.column}
        yield EngineFinding(codes.SEQUENCE_BEHIND, message, {**evidence, "rows": rows})


def _label(name: Name) -> str:
    return name.name if name.schema == DEFAULT_SCHEMA else ".".join(name)


_SEQUENCES = """
SELECT schema_name, sequence_name, increment_by, min_value, max_value, sql
FROM system.main.duckdb_sequences() WHERE database_name = system.main.current_database()
ORDER BY ALL
"""
_FILLED_COLUMNS = """
SELECT database_name, schema_name, table_name, column_name, data_type, column_default,
       (table_oid, [column_name]) IN (
           SELECT (table_oid, constraint_column_names) FROM system.main.duckdb_constraints()
           WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE')
       )
FROM system.main.duckdb_columns()
WHERE database_name = system.main.current_database() AND column_default LIKE 'nextval(%'
ORDER BY ALL
"""
