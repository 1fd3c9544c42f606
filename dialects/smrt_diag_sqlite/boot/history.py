"""The objects that a script has declared so far, and which of them a statement can touch.

SQLite takes quadratic time to build a large schema. So the objects are kept here as text, and
each statement that changes one runs in a database that holds only what it can touch.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from smrt_diag.text.sql_tokens import compile_pattern, double_quoted, fold_ascii, unquote
from smrt_diag_sqlite.catalog.virtual import Module
from smrt_diag_sqlite.syntax.lexer import GAP, LEXER, NAME, Entry, quote_name

_LOAD_ORDER = ("table", "view", "index", "trigger")
_REFERENCES = compile_pattern(rf"(?i)references\b{GAP}(?=({NAME}))")
_STAND_IN = compile_pattern(r"/\*virtual ([0-9a-f]*)\*/\)")
_HIDDEN_COLUMNS = ("rank", "docid", "distance")


class History:
    """Names are folded. One can stand for several entries: a trigger, a temporary table..."""

    def __init__(self) -> None:
        self._named: dict[str, tuple[Entry, ...]] = {}
        self._undo: list[tuple[str, tuple[Entry, ...]]] = []
        self._savepoints: list[tuple[str | None, int]] = []  # with the length of `_undo` then
        # Both are only ever added to, so they also hold after a rollback.
        self._parts: defaultdict[str, set[str]] = defaultdict(set)
        self._users: defaultdict[str, set[str]] = defaultdict(set)
        self._unscanned: set[str] = set()

    def named(self, name: str) -> tuple[Entry, ...]:
        return self._named.get(name, ())

    def lasting_entries(self) -> list[Entry]:
        return [e for entries in self._named.values() for e in entries if not e.temporary]

    def add(self, entry: Entry) -> None:
        name = fold_ascii(entry.name)
        self._set(name, (*self.named(name), entry))
        self._parts[fold_ascii(entry.table)].add(name)
        self._unscanned.add(name)

    def replace(self, before: Iterable[Entry], after: Iterable[Entry]) -> None:
        old, new = dict.fromkeys(before), dict.fromkeys(after)
        for entry in old.keys() - new.keys():
            name = fold_ascii(entry.name)
            self._set(name, tuple(other for other in self.named(name) if other != entry))
        for entry in new:
            if entry not in old:
                self.add(entry)

    def parts(self, table: str) -> set[str]:
        """Return the names of a table or view, its indexes and its triggers."""
        return {table, *self._parts[table]}

    def users(self, table: str) -> set[str]:
        """Return the names of the views, triggers and foreign keys' tables that may use a table."""
        for user in self._unscanned:
            for entry in self.named(user):
                for name in _mentions(entry):
                    self._users[name].add(user)
        self._unscanned.clear()
        return self._users[table]

    def closure(self, names: Iterable[str], *, resolvable: bool = False) -> list[Entry]:
        """Return the named entries and their tables, in an order in which they can be created.

        With `resolvable`, also all that the views and triggers among them refer to.
        """
        seen, pending = set(), list(names)
        entries: list[Entry] = []
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                for entry in self.named(name):
                    entries.append(entry)
                    pending.append(fold_ascii(entry.table))
                    if resolvable and entry.kind in ("view", "trigger"):
                        pending += names_in(entry.sql)
        return sorted(entries, key=lambda e: (e.temporary, _LOAD_ORDER.index(e.kind), e.name))

    @property
    def in_transaction(self) -> bool:
        return bool(self._savepoints)

    def begin(self, savepoint: str | None = None) -> None:
        self._savepoints.append((savepoint, len(self._undo)))

    def commit(self, savepoint: str | None = None) -> None:
        del self._savepoints[self._depth(savepoint) :]

    def rollback(self, savepoint: str | None = None) -> None:
        depth = self._depth(savepoint)
        if depth < len(self._savepoints):
            while len(self._undo) > self._savepoints[depth][1]:
                name, self._named[name] = self._undo.pop()
                self._unscanned.add(name)
            del self._savepoints[depth + (savepoint is not None) :]

    def _set(self, name: str, entries: tuple[Entry, ...]) -> None:
        if self.in_transaction:
            self._undo.append((name, self.named(name)))
        self._named[name] = entries

    def _depth(self, savepoint: str | None) -> int:
        if savepoint is None:
            return 0
        depths = reversed(range(len(self._savepoints)))
        return next(
            (d for d in depths if self._savepoints[d][0] == savepoint), len(self._savepoints)
        )


def names_in(sql: str) -> set[str]:
    """Return everything in a text that could be a name."""
    return set(map(unquote, LEXER.tokens(fold_ascii(sql))))


def _mentions(entry: Entry) -> Iterator[str]:
    if entry.kind == "table":
        yield from (fold_ascii(unquote(name)) for name in _REFERENCES.findall(entry.sql))
    elif entry.kind != "index":
        yield from names_in(entry.sql)


def creation_sql(entry: Entry) -> str:
    """Spell an entry for the sandbox. A plain table stands in for a virtual one."""
    sql = entry.sql
    if entry.is_virtual:
        named = (
            tokens[tokens[0] == "+" and len(tokens) > 1] for tokens in Module.of(entry).columns
        )
        names = (*map(unquote, named), entry.name, *_HIDDEN_COLUMNS)
        columns = ", ".join(map(quote_name, dict.fromkeys(map(fold_ascii, names))))
        module = entry.body.encode().hex()
        sql = f"CREATE TABLE {quote_name(entry.name)}({columns}/*virtual {module}*/)"
    is_marked = entry.temporary and entry.kind != "index"
    return sql.replace("CREATE", "CREATE TEMP", 1) if is_marked else sql


def from_sandbox(entry: Entry) -> Entry:
    """Turn a stand-in back into its virtual table."""
    if entry.kind != "table" or not (mark := _STAND_IN.search(entry.sql)):
        return entry
    module = bytes.fromhex(mark[1]).decode()
    return entry._replace(sql=f"CREATE VIRTUAL TABLE {double_quoted(entry.name)} {module}")
