"""Having the server spell expressions, through EXPLAIN of a SELECT that reads no table.

The planner evaluates whatever it can, even in a read-only transaction. So it is shown only
constants and cheap built-in operators; every call and column is hidden behind a placeholder.
What it prints is compared and never shown.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from smrt_diag.system.bisecting import failing_items
from smrt_diag_postgres.catalog.server import Server, StatementError
from smrt_diag_postgres.settle.analysis.terms import Term, Type, to_sql

_DATA_EXCEPTION = "22"  # the class of SQLSTATEs for a value that its type refuses
_CHUNK = 800  # a select list holds 1,664 entries
# A placeholder is p<position>_<type OID>. Strings are matched only to be passed over.
_PLACEHOLDER = re.compile(r"'[^']*'|\b(?:t\.)?p(\d+)_\d+\b")


class Outline(NamedTuple):
    """A term as SQL, with a placeholder for each part that the planner must not see."""

    sql: str
    placeholders: tuple[str, ...]  # as entries of a select list
    parts: list[Term]  # what they stand for


class Spelling(NamedTuple):
    """An outline as the server prints it, with "?" for each placeholder."""

    text: str
    parts: list[Term]  # in the order of the text, then those that it lacks


class Refusal(NamedTuple):
    """Why the server would not print an outline."""

    reason: str
    is_bad_value: bool


def is_sendable(term: Term) -> bool:
    """Tell whether the planner may see the top of a term: it can run no code of the user's."""
    if term.role in ("literal", "null"):
        member = term.type.element.base if term.type.element else None
        return term.type.harmless or bool(member and (member.verbatim or member.harmless))
    return term.role == "cheap"


def outline(term: Term) -> Outline:
    """Return a term as SQL that is safe to show to the planner."""
    parts: list[Term] = []
    placeholders: list[str] = []

    def hide(part: Term) -> str | None:
        if is_sendable(part):
            return None
        name = f"p{len(parts)}_{part.type.oid}"
        parts.append(part)
        placeholders.append(f"NULL::{_stand_in(part.type)} AS {name}")
        return name

    return Outline(to_sql(term, _stand_in, hide), tuple(placeholders), parts)


def _stand_in(found: Type) -> str:
    """Return a built-in type to write in place of `found`, or its own name if it is one.

    Naming a type of the user's needs USAGE on its schema, and can run its code.
    """
    if found.built_in and found.harmless:
        return found.sql
    return f"{_stand_in(found.element.base)}[]" if found.element else "pg_catalog.text"


class Planner:
    """Collects outlines, and has the server spell many of them with one statement."""

    def __init__(self, session: Server) -> None:
        self._session = session
        self._pending: dict[str, Outline] = {}  # by their SQL, as are the answers
        self._answers: dict[str, str | Refusal] = {}

    def spelling(self, shape: Outline) -> Spelling | Refusal | None:
        """Return the server's answer. If there is none yet, return None: the next `ask` gets it."""
        answer = self._answers.get(shape.sql)
        if answer is None:
            self._pending[shape.sql] = shape
            return None
        if isinstance(answer, Refusal):
            return answer
        return _read_spelling(answer, shape.parts)

    def ask(self) -> None:
        """Get an answer for every pending outline."""
        shapes = list(self._pending.values())
        self._pending.clear()
        for chunk in _chunks(shapes):
            # One bad entry fails the whole statement. After a timeout, each half could wait again.
            refused = failing_items(chunk, self._explain, StatementError, stop_at=_is_timeout)
            for shape, error in refused:
                is_bad_value = error.sqlstate.startswith(_DATA_EXCEPTION)
                self._answers[shape.sql] = Refusal(str(error), is_bad_value)

    def _explain(self, shapes: Sequence[Outline]) -> None:
        """Store how the server spells each outline, or raise `StatementError`."""
        columns = dict.fromkeys(column for shape in shapes for column in shape.placeholders)
        entries = [shape.sql for shape in shapes]
        # OFFSET keeps the NULLs from being folded in, and the constant keeps the scan in the plan.
        select = f"SELECT 0, {', '.join(entries)} FROM (SELECT {', '.join(columns)} OFFSET 0) t"
        _constant, *answers = self._session.explain(select)
        self._answers.update(zip(entries, answers, strict=True))


def _is_timeout(error: StatementError) -> bool:
    return error.reason == "timeout"


def _read_spelling(printed: str, parts: list[Term]) -> Spelling:
    """Replace each placeholder in what the server printed with "?", and order the parts to fit."""
    order: list[int] = []

    def replace(found: re.Match[str]) -> str:
        position = found[1]
        if position is None:  # a string
            return found[0]
        order.append(int(position))
        return "?"

    text = _PLACEHOLDER.sub(replace, printed)
    folded_away = sorted(set(range(len(parts))) - set(order))
    return Spelling(text, [parts[position] for position in order + folded_away])


def _chunks(shapes: list[Outline]) -> Iterator[list[Outline]]:
    """Yield the outlines in batches whose entries and placeholders each fit a select list."""
    chunk: list[Outline] = []
    columns: set[str] = set()
    for shape in shapes:
        if chunk and max(len(chunk), len(columns) + len(shape.placeholders)) > _CHUNK:
            yield chunk
            chunk, columns = [], set()
        chunk.append(shape)
        columns.update(shape.placeholders)
    if chunk:
        yield chunk
