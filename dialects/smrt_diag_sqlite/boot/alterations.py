"""The forms of ALTER TABLE that only libSQL or a recent SQLite has.

Both engines carry them out by editing the table's stored text, and so does this module.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

from smrt_diag.text.sql_tokens import fold_ascii, unquote
from smrt_diag_sqlite.syntax.clauses import TABLE_CONSTRAINTS
from smrt_diag_sqlite.syntax.lexer import Cursor, Entry

_CLAUSES = TABLE_CONSTRAINTS | {"not", "default", "collate", "references", "generated", "as"}
_DROPPABLE = ("check", "not", "foreign", "references")


class RefusedError(Exception):
    """The engine would refuse the statement, with this message."""


class _Definition(Cursor):
    """A table's text. Places in it are positions of tokens."""

    def __init__(self, table: Entry) -> None:
        super().__init__(table.sql)
        self.parts, end = self.scan(self.words.index("("))
        self.closing = end - 1

    def column(self, name: str) -> tuple[int, int]:
        """Return where a column's definition starts and ends."""
        for start, end in self.parts:
            if self.words[start] not in TABLE_CONSTRAINTS and self._is_named(start, name):
                return start, end
        raise RefusedError(f"no such column: {name}")

    def constraint(self, name: str) -> int | None:
        """Return the place of the word CONSTRAINT that gives this name."""
        places = (at for at, word in enumerate(self.words) if word == "constraint")
        return next((at for at in places if self._is_named(at + 1, name)), None)

    def clause_starts(self, start: int) -> Iterator[int]:
        """Yield where each later clause of a column or constraint starts, and then its end."""
        at = start + 1
        while (word := self.words[at]) not in (",", ")"):
            is_within_key = self.words[at - 1] == "set" or self.words[at + 1] == "deferrable"
            is_target = word == "references" and self.words[start] == "foreign"
            if word in _CLAUSES and not is_within_key and not is_target:
                yield at
            at = self.scan(at)[1] if word == "(" else at + 1
        yield at

    def replaced(self, start: int, end: int, text: str = "") -> str:
        """Return the whole text, with `text` in place of a range of tokens."""
        pieces = [gap + token for gap, token in self.pairs]
        return "".join([*pieces[:start], text, *pieces[end:]])

    def _is_named(self, at: int, name: str) -> bool:
        return fold_ascii(unquote(self.pairs[at][1])) == fold_ascii(name)


def editor_for(action: Cursor) -> Callable[[Entry], str] | None:
    """Return what gives a table's new text for one of these actions, and None for any other.

    The function raises `RefusedError`. SQLite has yet to judge the text that it returns.
    """
    match action.words:
        case ["add", "constraint", _, "check", *_] | ["add", "check", *_]:
            return lambda table: _add_check(_Definition(table), action)
        case ["drop", "constraint", _]:
            return lambda table: _drop_constraint(_Definition(table), unquote(action.last_token()))
        case ["alter", "column", _, "to", _, *_]:
            return lambda table: _replace_column(_Definition(table), action)
    at = 2 if action.peek(1) == "column" else 1  # of the column's name
    match action.words[:1] + action.words[at + 1 :]:
        case ["alter", "drop", "not", "null"]:
            return lambda table: _drop_not_null(_Definition(table), unquote(action.pairs[at][1]))
        case ["alter", "set", "not", "null"] | ["alter", "set", "not", "null", "on", "conflict", _]:
            name, clause = unquote(action.pairs[at][1]), action.text(at + 2)
            return lambda table: _set_not_null(table, name, clause)
    return None


def _add_check(table: _Definition, action: Cursor) -> str:
    if action.words[1] == "constraint":
        name = unquote(action.pairs[2][1])
        if table.constraint(name) is not None:
            raise RefusedError(f"constraint {name} already exists")
    return table.replaced(table.closing, table.closing, f", {action.text(1)}")


def _drop_constraint(table: _Definition, name: str) -> str:
    start = table.constraint(name)
    if start is None:
        raise RefusedError(f"no such constraint: {name}")
    end = start + 2  # of a default or a collation, only the name goes
    if table.words[end] in _DROPPABLE:
        end = next(table.clause_starts(end))
    elif table.words[end] in ("primary", "unique", "null"):
        raise RefusedError(f"constraint may not be dropped: {name}")
    if table.words[start - 1] == "," and table.words[end] in (",", ")"):
        start -= 1
    return table.replaced(start, end)


def _drop_not_null(table: _Definition, column: str) -> str:
    """Remove a column's first NOT NULL, with its name if it has one."""
    starts = list(table.clause_starts(table.column(column)[0]))
    for start, end in pairwise(starts):
        if table.words[start] == "not":
            is_named = table.words[start - 2] == "constraint"
            return table.replaced(start - 2 if is_named else start, end)
    return table.replaced(0, 0)


def _set_not_null(entry: Entry, column: str, clause: str) -> str:
    table = _Definition(entry._replace(sql=_drop_not_null(_Definition(entry), column)))
    _, end = table.column(column)
    return table.replaced(end, end, f" {clause}")


def _replace_column(table: _Definition, action: Cursor) -> str:
    """Carry out libSQL's `ALTER COLUMN a TO a <definition>`."""
    old, new = unquote(action.pairs[2][1]), unquote(action.pairs[4][1])
    if fold_ascii(old) != fold_ascii(new):
        raise RefusedError(f"ALTER COLUMN cannot rename {old}; use RENAME COLUMN")
    return table.replaced(*table.column(old), f" {action.text(4)}")
