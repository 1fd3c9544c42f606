"""Telling whether two views or triggers do the same, by what SQLite compiles them to.

That sees through aliases, qualified names, `*` and strings in double quotes. Nothing is run.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from smrt_diag.model import Name, ObjectKey, Schema, SchemaObject
from smrt_diag.text.sql_tokens import fold_ascii, unquote
from smrt_diag_sqlite.boot.declared_objects import DeclaredObjects, creation_sql, names_in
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
    """What SQLite compiles a view or trigger to."""

    steps: list[list[object]]  # each an opcode and its operands
    columns: list[tuple[str, str]]  # a view's names and types

    @property
    def strings(self) -> set[object]:
        """The string constants in it, which are the fourth operand of these opcodes."""
        return {step[4] for step in self.steps if step[0] in ("String8", "Halt")}


class Compiler:
    """Compiles against the declared tables."""

    def __init__(self, declared: Schema) -> None:
        self._declared = declared
        self._objects = DeclaredObjects()
        entries = declared.entries if isinstance(declared, StoredSchema) else frozenset()
        for entry in entries:
            # Without a plain index, both sides get the simplest plan.
            if entry.kind in ("table", "view") or entry.is_unique_index:
                self._objects.add(entry)

    def job(self, key: ObjectKey, text: str) -> list[str]:
        """Return statements that compile `text` as the body of a declared view or trigger.

        `program` reads their outcomes.
        """
        subject = self._declared.objects[key]
        names = names_in(text)
        if subject.table:  # a trigger writes, so the unique indexes count too
            names.add(fold_ascii(subject.table.name))
            names = {part for name in names for part in self._objects.parts(name)}
            event, firing = self._event(subject, subject.table)
            creation = f"CREATE TRIGGER {_SUBJECT} {event} {text}"
        else:
            keyword = "" if text.startswith("(") else "AS"  # a list of columns brings its own AS
            creation = f"CREATE VIEW {_SUBJECT} {keyword} {text}"
            firing = f"SELECT * FROM {_SUBJECT}"
        setup = map(creation_sql, self._objects.with_dependencies(names, resolvable=True))
        return [*setup, creation, f"EXPLAIN {firing}", f"PRAGMA table_info({_SUBJECT})"]

    def lists_every_difference(self, first: str, second: str) -> bool:
        """Say whether equal programs would prove that two texts do the same."""
        return self._unlisted(first) == self._unlisted(second)

    def _unlisted(self, text: str) -> list[object]:
        """Return all in a text that can matter although a listing does not show it."""
        words = LEXER.tokens(fold_ascii(text))
        relations = {name for name in map(unquote, words) if self._objects.named(name)}
        return [relations, _assigned(words), *_unlisted_words(words)]

    def _event(self, trigger: SchemaObject, owner: Name) -> tuple[str, str]:
        """Return an event like the trigger's, and a statement that causes it."""
        cursor, target = Cursor(trigger.traits[EVENT]), quote_name(owner.name)
        timing = "INSTEAD OF" if cursor.take("instead", "of") else cursor.word()
        verb = cursor.word()
        table = self._declared.tables.get(Name(MAIN, fold_ascii(owner.name)))
        columns = list(table.columns.values()) if table else []
        writable = [column.name for column in columns if not column.generated]
        column = quote_name(writable[0] if writable else "rowid")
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
    """Yield, in order, the words whose effect a listing may not show."""
    for previous, word in zip(["", *words], words, strict=False):
        if word in _UNLISTED or word.startswith("x'") or _TABLE_FUNCTION.fullmatch(word):
            yield word
        elif is_number(word) and not word.isdigit():
            yield str(meaning(word))
        elif previous == "collate" or word == "+":
            yield unquote(word)


def program(outcomes: list[Outcome]) -> Program | None:
    """Read the outcomes of a `Compiler.job`. Return None if the object did not compile."""
    creation, listing, columns = outcomes[-3:]
    if isinstance(creation, str) or isinstance(listing, str) or isinstance(columns, str):
        return None
    steps = []
    for _address, opcode, p1, p2, p3, p4, p5, *_ in listing:
        if str(p4).startswith("vtab:"):  # an address in memory
            steps.append([opcode, p1, p2, p3])
        elif opcode not in _BOOKKEEPING:
            steps.append([opcode, p1, p2, p3, p4, p5])
    return Program(steps, [(fold_ascii(name), type_) for _, name, type_, *_ in columns])
