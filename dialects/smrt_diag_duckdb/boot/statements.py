"""What the statements of a schema script are about."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from smrt_diag.model import Script
from smrt_diag.text.sql_tokens import Statement, compile_pattern, fold_ascii
from smrt_diag_duckdb.syntax.names import LEXER, dotted_name

_DATA = "insert update delete merge truncate copy select from with values table pivot unpivot ("
_SETTINGS = "set reset pragma call prepare execute deallocate detach describe show explain"
_IGNORED = {
    **dict.fromkeys(_DATA.split(), "data"),
    **dict.fromkeys([*_SETTINGS.split(), "summarize", "."], "setting"),
    **dict.fromkeys(("install", "force", "load"), "extension"),
    **dict.fromkeys(("begin", "start", "commit", "end", "rollback", "abort"), "transaction"),
    **dict.fromkeys(("analyze", "vacuum", "checkpoint", "export"), "maintenance"),
    "comment": "comment",
}
_GAP = LEXER.gap
_VERB = compile_pattern(r"[A-Za-z]+|.")
_SETS_SCHEMA = compile_pattern(
    rf"(?i)(?:re)?set\b{_GAP}(?:(?:session|local)\b{_GAP})?(?:schema|search_path)\b"
)
_SECRET = compile_pattern(
    rf"(?i)(?:create|drop)\b{_GAP}(?:(?:or|replace|persistent|temp|temporary)\b{_GAP})*secret\b"
)
_SYSTEM_SCHEMA = compile_pattern(r"(?i)create schema (?:information_schema|pg_catalog|main)")
# These can create objects, from another file or through a procedure.
_OPAQUE = compile_pattern(
    rf"(?i)import\b|\.(?:read|import|open)\b|copy\b{_GAP}from\b{_GAP}database\b"
    rf"|pragma\b{_GAP}(?:import_database|copy_database|create_)"
    rf"|call\b{_GAP}(?!\w*(?:checkpoint|logging|profiling)\b|pragma_|duckdb_)"
)
_MODIFIERS = {"or", "replace", "temp", "temporary", "unique", "recursive", "secure", "local"}
_EXPORTED_SEQUENCE = re.compile(
    r"CREATE SEQUENCE .* INCREMENT BY \S+ MINVALUE \S+ MAXVALUE \S+ START \S+ (NO )?CYCLE"
)


class Step(NamedTuple):
    label: str
    statement: Statement
    verb: str

    @property
    def text(self) -> str:
        return self.statement.text

    @property
    def place(self) -> str:
        return f"{self.label}:{self.statement.line}"

    @property
    def is_opaque(self) -> bool:
        return bool(_OPAQUE.match(self.text))

    @property
    def is_exported_sequence(self) -> bool:
        """EXPORT DATABASE writes a sequence's current position as its start."""
        return bool(_EXPORTED_SEQUENCE.fullmatch(self.text))

    def ignored_as(self) -> str | None:
        """Return what to count the statement as, if it has no bearing on the schema."""
        if _SECRET.match(self.text):
            return "secret"
        if _SYSTEM_SCHEMA.fullmatch(self.text):
            return "setting"
        return None if _SETS_SCHEMA.match(self.text) else _IGNORED.get(self.verb)


class Subject(NamedTuple):
    """What a CREATE, ALTER or DROP names."""

    kind: str
    parts: list[str]
    rest: list[str]  # the tokens after the name, folded


def steps(scripts: Sequence[Script]) -> Iterator[Step]:
    """Yield the statements in order, without those of a transaction that is rolled back."""
    held: list[Step] | None = None
    for label, sql in scripts:
        for statement in LEXER.statements(sql):
            verb = _VERB.match(statement.text)
            step = Step(label, statement, verb[0].lower() if verb else "")
            if step.verb in ("rollback", "abort"):
                held = None
            if _IGNORED.get(step.verb) == "transaction":
                yield from held or ()
                held = [] if step.verb in ("begin", "start") else None
                yield step
            elif held is None:
                yield step
            else:
                held.append(step)
    yield from held or ()


def subject_of(step: Step) -> Subject | None:
    if step.verb not in ("create", "alter", "drop"):
        return None
    tokens = LEXER.tokens(step.text)
    words = [*map(fold_ascii, tokens), ""]
    at = next(at for at, word in enumerate(words) if at and word not in _MODIFIERS)
    kind, at = words[at], at + 1
    if words[at : at + 1] == ["if"]:
        at += 3 if words[at + 1] == "not" else 2
    parts, end = dotted_name(tokens, at)
    rest = words[end:-1]
    if kind in ("macro", "function"):
        kind = "table macro" if ("as", "table") in pairwise(rest) else "macro"
    return Subject(kind, parts, rest) if parts else None


def is_made_from_query(subject: Subject) -> bool:
    """Say whether this is CREATE TABLE ... AS, or an enum whose labels a query gives."""
    rest = subject.rest
    if subject.kind == "type":
        return rest[:2] == ["as", "enum"] and bool({"select", "from"}.intersection(rest))
    depth = 0
    for word in rest:
        depth += (word == "(") - (word == ")")
        if word == "as" and not depth:
            return subject.kind == "table"
    return False


def reads_file_by_name(subject: Subject) -> bool:
    pairs = pairwise(subject.rest)
    return any(word in ("from", "join") and after.startswith("'") for word, after in pairs)


def without_rows(sql: str) -> str:
    """Turn CREATE TABLE ... AS into the form that only works out the columns."""
    spans = list(LEXER.token_spans(sql))[-3:]
    words = [fold_ascii(sql[start:end]) for start, end in spans]
    if words == ["with", "no", "data"]:
        return sql
    end = spans[-2][0] if words[-2:] == ["with", "data"] else spans[-1][1]
    return f"{sql[:end]} WITH NO DATA"
