"""What scripts drop, so that a database which still has it can be told from one that never did."""

from collections.abc import Iterable

from smrt_diag.model import COLUMN, Name, ObjectKey, column_key, index_key
from smrt_diag.text.sql_tokens import fold_ascii
from smrt_diag_sqlite.catalog.schema import OBJECT_KINDS
from smrt_diag_sqlite.catalog.tables import TableReader
from smrt_diag_sqlite.syntax.lexer import MAIN, Entry


class Drops:
    """Its methods take folded names. A table is often rebuilt, and so loses some of its parts."""

    def __init__(self) -> None:
        self.keys: set[Name | ObjectKey] = set()

    def add(self, kind: str, name: str) -> None:
        if kind == "table":
            self.keys.add(Name(MAIN, name))
        elif kind == "index":
            self.keys.add(index_key(MAIN, name))
        elif kind in OBJECT_KINDS:
            self.keys.add(ObjectKey(OBJECT_KINDS[kind], Name(MAIN, name)))

    def add_column(self, table: str, column: str) -> None:
        self.keys.add(column_key(Name(MAIN, table), column))

    def add_entries(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if not entry.temporary:
                self.add(entry.kind, fold_ascii(entry.name))
                self._add_columns(entry)

    def rename_table(self, old: Iterable[Entry], new_name: str) -> None:
        """Carry a table's dropped columns to its new name. Its old name loses all the others."""
        for entry in old:
            for key in [key for key in self.keys if isinstance(key, ObjectKey)]:
                if key.kind == COLUMN and key.detail == fold_ascii(entry.name):
                    self.add_column(new_name, key.name.name)
            self._add_columns(entry)

    def _add_columns(self, entry: Entry) -> None:
        if entry.kind == "table" and not entry.temporary:
            for column in TableReader().read(entry, []).columns:
                self.add_column(fold_ascii(entry.name), column)
