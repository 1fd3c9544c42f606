"""Telling whether two views or triggers do the same, by what SQLite compiles them to.

That sees through aliases, qualified names, `*` and strings in double quotes. Nothing is run.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from smrt_diag.model import Name, ObjectKey, Schema, SchemaObject
from smrt_diag.text.sql_tokens import fold_ascii, unquote
from smrt_diag_sqlite.boot.history import History, creation_sql, names_in
from smrt_diag_sqlite.boot.sandbox import Outcome
from smrt_diag_sqlite.catalog.schema import EVENT, StoredSchema
from smrt_diag_sqlite.settle.expressions import meaning
from smrt_diag_sqlite.syntax.expression_tree import is_number
from smrt_diag_sqlite.syntax.lexer import LEXER, MAIN, Cursor, quote_name

_SUBJECT = '"the object under comparison"'
# These hold a statement's text, or the schema's version.
_BOOKKEEPING = ("Init", "Trace", "Transaction", "Explain", "Noop")
# These can matter where a listing does not show it: to an outer query, to another trigger, or
# under another plan.
_UNLISTED = frozenset({
    "collate", "cast", "abort", "fail", "ignore", "replace", "rollback", "indexed",
    "distinct", "order", "desc", "group", "limit", "left",
})  # fmt: skip
# A listing shows these only by their address in memory.
_TABLE_FUNCTION = re.compile(r"\W?(jsonb?_each|jsonb?_tree|pragma_\w+|generate_series|dbstat)\W?")


class Program(NamedTuple):
    steps: list[list[object]]
    columns: list[tuple[str, str]]

    @property
    def strings(self) -> set[object]:
        return {step[4] for step in self.steps if step[0] in ("String8", "Halt")}


class Compiler:
    """Compiles against the declared tables."""

    def __init__(self, declared: Schema) -> None:
        self._declared = declared
        self._history = History()
        for entry in declared.entries if isinstance(declared, StoredSchema) else ():
            # Without a plain index, both sides get the simplest plan.
            if entry.kind in ("table", "view") or entry.sql.startswith("CREATE UNIQUE"):
                self._history.add(entry)

    def job(self, key: ObjectKey, text: str) -> list[str]:
        """Return statements whose outcomes `program` can read."""
        subject = self._declared.objects[key]
        names = names_in(text) | ({fold_ascii(subject.table.name)} if subject.table else set())
        if subject.table:
            names = {part for name in names for part in self._history.parts(name)}
        setup = map(creation_sql, self._history.closure(names, resolvable=True))
        if subject.table:
            event, firing = self._event(subject, subject.table)
            creation = f"CREATE TRIGGER {_SUBJECT} {event} {text}"
        else:
            firing = f"SELECT * FROM {_SUBJECT}"
            creation = f"CREATE VIEW {_SUBJECT} {'' if text.startswith('(') else 'AS'} {text}"
        return [*setup, creation, f"EXPLAIN {firing}", f"PRAGMA table_info({_SUBJECT})"]

    def unlisted(self, text: str) -> list[object]:
        """Return what must be alike in two texts before equal programs prove anything."""
        words = LEXER.tokens(fold_ascii(text))
        relations = {name for name in map(unquote, words) if self._history.named(name)}
        return [relations, _assigned(words), *_unlisted_words(words)]

    def _event(self, trigger: SchemaObject, owner: Name) -> tuple[str, str]:
        """Return an event like the trigger's, and a statement that causes it."""
        cursor, target = Cursor(trigger.traits[EVENT]), quote_name(owner.name)
        timing = "INSTEAD OF" if cursor.take("instead", "of") else cursor.word()
        verb = cursor.word()
        table = self._declared.tables.get(Name(MAIN, fold_ascii(owner.name)))
        plain = (c.name for c in table.columns.values() if not c.generated) if table else iter(())
        column = quote_name(next(plain, "rowid"))
        firing = {
            "insert": f"INSERT INTO {target} DEFAULT VALUES",
            "update": f"UPDATE {target} SET {column} = NULL",
            "delete": f"DELETE FROM {target}",
        }
        return f"{timing} {verb} ON {target}", firing[verb]


def _assigned(words: list[str]) -> set[str]:
    """Return the columns after SET. Even `a = a` fires the triggers on that column."""
    rest = words[words.index("set") :] if "set" in words else []
    triples = zip(rest, rest[1:], rest[2:], strict=False)
    return {
        unquote(name) for before, name, after in triples if before in ("set", ",") and after == "="
    }


def _unlisted_words(words: list[str]) -> Iterator[str]:
    for previous, word in zip(["", *words], words, strict=False):
        if word in _UNLISTED or word.startswith("x'") or _TABLE_FUNCTION.fullmatch(word):
            yield word
        elif is_number(word) and not word.isdigit():
            yield str(meaning(word))
        elif previous == "collate" or word == "+":
            yield unquote(word)


def program(outcomes: list[Outcome]) -> Program | None:
    """Return None if the object did not compile."""
    creation, listing, columns = outcomes[-3:]
    if isinstance(creation, str) or isinstance(listing, str) or isinstance(columns, str):
        return None
    steps = [
        row[1:5] if str(row[5]).startswith("vtab:") else row[1:7]
        for row in listing
        if row[1] not in _BOOKKEEPING
    ]
    return Program(steps, [(fold_ascii(row[1]), row[2]) for row in columns])
