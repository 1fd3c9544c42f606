"""Reading a column definition, a table constraint or an index, from text that SQLite accepted.

The pragmas show no CHECK, collation, expression, conflict clause or deferral, so the text is the
only source.
"""

from dataclasses import dataclass, field

from smrt_diag.model import (
    CheckConstraint,
    Column,
    Deferral,
    ForeignKey,
    Index,
    IndexKey,
    KeyKind,
    Name,
    OnConflict,
    ReferentialAction,
)
from smrt_diag.text.sql_tokens import (
    WORD,
    compile_pattern,
    double_quoted,
    quote_string,
    unquote,
    upper_ascii,
)
from smrt_diag_sqlite.syntax.lexer import MAIN, Cursor, is_name

BINARY = "BINARY"
CLOCK_WORDS = ("current_date", "current_time", "current_timestamp")

_WORD = compile_pattern(WORD)
_TYPE = compile_pattern(r"(?i)double precision|[a-z]\w*\(\d+(?:,\d+)?\)")  # some tools quote these
TABLE_CONSTRAINTS = frozenset({"constraint", "primary", "unique", "check", "foreign"})
_COLUMN_CLAUSES = {"not", "null", "default", "collate", "references", "as", "deferrable"}
_AFTER_TYPE = TABLE_CONSTRAINTS | _COLUMN_CLAUSES | {"(", ""}


@dataclass(slots=True)
class Item:
    """What one comma-separated item of CREATE TABLE declares."""

    column: Column | None = None
    indexes: list[Index] = field(default_factory=list)
    checks: list[CheckConstraint] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    autoincrement: bool = False


def read_item(text: str) -> Item:
    """Read one column definition or table constraint."""
    cursor, item = Cursor(text), Item()
    if cursor.peek() not in TABLE_CONSTRAINTS:
        item.column = Column(cursor.name(), _type(cursor))
    name = ""  # that CONSTRAINT gives to the next clause
    while word := cursor.word():
        if word == "constraint":
            name = cursor.name()
            continue
        if word in ("primary", "unique"):
            item.indexes.append(_key_constraint(cursor, word, name, item))
        elif word == "check":
            item.checks.append(CheckConstraint(name, cursor.group(), named=bool(name)))
        elif word in ("foreign", "references"):
            item.foreign_keys.append(_foreign_key(cursor, name, item.column))
        elif word == "deferrable" and item.foreign_keys:
            deferred = cursor.peek(-2) != "not" and cursor.take("initially", "deferred")
            item.foreign_keys[-1].deferral = Deferral.DEFERRED if deferred else None
        elif item.column:
            _column_clause(cursor, word, item.column)
        name = ""
    return item


def read_index_body(text: str) -> tuple[tuple[IndexKey, ...], str | None]:
    """Return the keys and the predicate in what follows an index's table name."""
    cursor = Cursor(text)
    keys = tuple(_key(cursor, *span) for span in cursor.items())
    return keys, cursor.rest() if cursor.take("where") else None


def _type(cursor: Cursor) -> str:
    """Read a column's type into one spelling, such as `DECIMAL(9,2)`. It may be empty."""
    words = []
    while cursor.peek() not in _AFTER_TYPE and not cursor.take("generated", "always"):
        token = cursor.token()
        words.append(unquote(token) if _TYPE.fullmatch(unquote(token)) else _bare(token))
    sizes = ",".join("".join(cursor.words[start:end]) for start, end in cursor.items())
    return upper_ascii(" ".join(words) + (f"({sizes})" if sizes else ""))


def _bare(token: str) -> str:
    """Drop the quotes around a type or collation that does not need them."""
    name = unquote(token)
    return name if _WORD.fullmatch(name) else double_quoted(name)


def _column_clause(cursor: Cursor, word: str, column: Column) -> None:
    """Read the clause that `word` began into the column."""
    if word == "not" and cursor.take("null"):
        column.not_null = True
        column.on_null = _conflict_clause(cursor)  # of several, the last one counts
    elif word == "default":
        column.default = _default(cursor)
    elif word == "collate":
        collation = upper_ascii(_bare(cursor.token()))
        column.collation = None if collation == BINARY else collation
    elif word == "as":
        column.generated = cursor.group()
        column.stored = cursor.take("stored")


def _default(cursor: Cursor) -> str | None:
    """Read a default's value. NULL is the same as none."""
    word = cursor.peek()
    if word == "(":
        value = cursor.group()
    elif word in ("+", "-"):
        value = cursor.token() + cursor.token()
    elif word in ("null", "true", "false", *CLOCK_WORDS) or not is_name(word):
        value = cursor.token()
    else:  # a name here stands for a string
        value = quote_string(cursor.name())
    return None if value.lower() == "null" else value


def _conflict_clause(cursor: Cursor) -> OnConflict | None:
    """Read ON CONFLICT, if it comes next. ABORT is the same as none."""
    action = cursor.word() if cursor.take("on", "conflict") else "abort"
    return None if action == "abort" else OnConflict(action.upper())


def _key_constraint(cursor: Cursor, word: str, name: str, item: Item) -> Index:
    """Read PRIMARY KEY or UNIQUE, after its first word. AUTOINCREMENT is noted in `item`."""
    cursor.take("key")
    if item.column:
        cursor.take("asc")
        keys = [IndexKey(item.column.name, None, "DESC" if cursor.take("desc") else "")]
    else:
        keys = []
        for start, end in cursor.items():
            if cursor.words[end - 1] == "autoincrement":
                item.autoincrement = True
                keys.append(_key(cursor, start, end - 1))
            else:
                keys.append(_key(cursor, start, end))
    conflict = _conflict_clause(cursor)
    if cursor.take("autoincrement"):
        item.autoincrement = True
    return Index(
        name,
        tuple(keys),
        unique=True,
        constraint=KeyKind.UNIQUE if word == "unique" else KeyKind.PRIMARY,
        on_conflict=conflict,
        named=bool(name),
    )


def _key(cursor: Cursor, start: int, end: int) -> IndexKey:
    """Read a range of tokens as a column or expression, with its collation and direction."""
    words, options = cursor.words, ""
    if end - start > 1 and words[end - 1] in ("asc", "desc"):
        end -= 1
        options = "DESC" if words[end] == "desc" else ""
    start, end = cursor.unwrapped(start, end)
    if end - start > 2 and words[end - 2] == "collate" and _is_operand(cursor, start, end - 2):
        options = f"COLLATE {upper_ascii(_bare(cursor.pairs[end - 1][1]))} {options}".rstrip()
        start, end = cursor.unwrapped(start, end - 2)
    if end - start == 1 and is_name(words[start]):
        return IndexKey(unquote(cursor.pairs[start][1]), None, options)
    return IndexKey(None, cursor.text(start, end), options)


def _is_operand(cursor: Cursor, start: int, end: int) -> bool:
    """Say whether a COLLATE after these tokens covers all of them: a name, call or group."""
    after_name = start + 1 if is_name(cursor.words[start]) else start
    return after_name == end or cursor.scan(after_name)[1] == end


def _foreign_key(cursor: Cursor, name: str, column: Column | None) -> ForeignKey:
    """Read a foreign key after its first word, which is REFERENCES if it is on a column."""
    cursor.take("key")
    columns = (column.name,) if column else cursor.names()
    cursor.take("references")
    key = ForeignKey(name, columns, Name(MAIN, cursor.name()), cursor.names(), named=bool(name))
    while cursor.peek() in ("on", "match"):
        # SQLite reads MATCH and ON INSERT, and ignores them.
        clause, event = cursor.word(), cursor.word()
        if clause == "on":
            action = cursor.word()
            action = f"{action} {cursor.word()}" if action in ("set", "no") else action
            if event == "delete":
                key.on_delete = ReferentialAction(action.upper())
            elif event == "update":
                key.on_update = ReferentialAction(action.upper())
    return key
