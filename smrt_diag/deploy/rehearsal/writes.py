"""The parts of a statement that writes rows."""

from typing import NamedTuple

from smrt_diag.deploy.rehearsal.stage import UnknownError
from smrt_diag.deploy.rehearsal.words import Words
from smrt_diag.text.sql_tokens import unquote

VERBS = ("insert", "replace", "update", "delete", "truncate", "merge")
_AFTER_TARGET = ("(", "set", "where", "using", "returning", "indexed", "not", "order", "limit")
_QUERY_STARTS = ("select", "values", "with", "from", "default", "by", "table")


class Write(NamedTuple):
    verb: str  # insert, update, delete or merge
    target: list[str]  # the parts of the table's name
    alias: str
    on_conflict: str  # ignore, replace or nothing
    prefix: str  # its WITH clause
    body: Words  # what follows the table, without RETURNING


class Insertion(NamedTuple):
    columns: list[str] | None  # None for all of them, in order
    query: Words | None  # None for DEFAULT VALUES
    upsert: Words  # from ON CONFLICT on


class Choice(NamedTuple):
    """The rows that an UPDATE or DELETE is about."""

    joined: str  # the tables after FROM or USING
    where: str

    def condition(self) -> str:
        if self.joined:
            return f"EXISTS (SELECT 1 FROM {self.joined} WHERE {self.where})"
        return f"({self.where})"

    def value(self, expression: Words | str) -> str:
        """Return an assigned expression as one about the target's row alone."""
        if self.joined:
            return f"(SELECT {expression} FROM {self.joined} WHERE {self.where} LIMIT 1)"
        return f"({expression})"


def read_write(words: Words) -> Write | None:
    """Return the parts of a statement, or None if it is not one that writes rows."""
    prefix, rest = words.cut(*VERBS) if words.starts("with") else (words[:0], words)
    verb = rest.word(0)
    if verb not in VERBS:
        return None
    rest = rest[1:]
    on_conflict = "replace" if verb == "replace" else ""
    if rest.starts("or"):
        on_conflict = rest.word(1) if rest.word(1) in ("ignore", "replace") else ""
        rest = rest[2:]
    target, rest = rest.after("into").after("from").after("table").leading_name()
    alias = target[-1] if target else ""
    if rest and rest.word(0) not in (*_AFTER_TARGET, *_QUERY_STARTS):
        rest = rest.after("as")
        alias, rest = unquote(rest.word(0)), rest[1:]
    rest = rest[3:] if rest.starts("indexed") else rest.after("not", "indexed")
    verb = {"replace": "insert", "truncate": "delete"}.get(verb, verb)
    return Write(verb, target, alias, on_conflict, str(prefix), rest.cut("returning")[0])


def read_insertion(body: Words) -> Insertion:
    body = body.after("by", "position")
    if body.starts("by"):
        raise UnknownError("INSERT BY NAME is not followed; list the columns")
    columns = None
    if body.starts("(") and body.word(1) not in ("select", "values", "with", "from", "("):
        names, body = body.group()
        columns = [unquote(name.word(0)) for name in names.items()]
    if body.starts("default", "values"):
        return Insertion([], None, body[2:])
    end = body.find("conflict")
    if body.word(end - 1) != "on" or body.word(end + 1) not in ("(", "do"):
        return Insertion(columns, body, body[:0])
    return Insertion(columns, body[: end - 1], body[end - 1 :])


def read_assignments(body: Words) -> tuple[dict[str, Words], Choice]:
    """Return an UPDATE's expressions by column, and its rows."""
    assignments, rest = body.after("set").cut("from", "where", "order", "limit")
    values = {}
    for item in assignments.items():
        column, value = item.cut("=")
        if not column.starts("("):
            values[column.leading_name()[0][-1]] = value[1:]
            continue
        names, (row, _) = column.group()[0].items(), value[1:].group()
        if row.word(0) in ("select", "with", "values"):
            raise UnknownError("several columns set from one query are not followed")
        values |= {unquote(n.word(0)): v for n, v in zip(names, row.items(), strict=False)}
    return values, read_choice(rest)


def read_choice(clauses: Words) -> Choice:
    if clauses.find("limit") < len(clauses):
        raise UnknownError("which rows its LIMIT leaves is not known")
    joined, where = clauses.cut("where")
    return Choice(str(joined[1:]), str(where[1:]) or "1 = 1")
