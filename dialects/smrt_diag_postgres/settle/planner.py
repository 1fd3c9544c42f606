"""Having the server spell expressions, through EXPLAIN of a SELECT that reads no table.

The planner evaluates whatever it can, even in a read-only transaction. So it is shown only
constants and cheap built-in operators; every call and column is hidden behind a placeholder.
What it prints is compared and never shown.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from smrt_diag_postgres.session.failures import StatementError
from smrt_diag_postgres.settle.analysis.terms import Term, Type, to_sql

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession

_CHUNK = 800  # a select list holds 1,664 entries
_PLACEHOLDER = re.compile(r"'[^']*'|\b(?:t\.)?p(\d+)_\d+\b")


class Outline(NamedTuple):
    sql: str
    placeholders: tuple[str, ...]  # as entries of a select list
    parts: list[Term]  # what they stand for


class Spelling(NamedTuple):
    text: str
    parts: list[Term]  # in the order of the text, then those that it lacks


class Refusal(NamedTuple):
    reason: str
    is_bad_value: bool


def is_sendable(term: Term) -> bool:
    if term.role in ("literal", "null"):
        member = term.type.element.base if term.type.element else None
        return term.type.harmless or bool(member and (member.verbatim or member.harmless))
    return term.role == "cheap"


def outline(term: Term) -> Outline:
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
    """Naming a type of the user's needs USAGE on its schema, and can run its code."""
    if found.built_in and found.harmless:
        return found.sql
    return f"{_stand_in(found.element.base)}[]" if found.element else "pg_catalog.text"


class Planner:
    def __init__(self, session: "PostgresSession") -> None:
        self._session = session
        self._open: dict[str, Outline] = {}
        self._answers: dict[str, str | Refusal] = {}

    def spelling(self, shape: Outline) -> Spelling | Refusal | None:
        """Return the server's answer, or None until `ask` has been called."""
        answer = self._answers.get(shape.sql)
        if answer is None:
            self._open[shape.sql] = shape
        if not isinstance(answer, str):
            return answer
        order: list[int] = []

        def note(found: re.Match[str]) -> str:
            if found[1] is None:
                return found[0]
            order.append(int(found[1]))
            return "?"

        text = _PLACEHOLDER.sub(note, answer)
        order += sorted(set(range(len(shape.parts))) - set(order))
        return Spelling(text, [shape.parts[position] for position in order])

    def ask(self) -> None:
        shapes, self._open = list(self._open.values()), {}
        for chunk in _chunks(shapes):
            self._explain(chunk)

    def _explain(self, shapes: list[Outline]) -> None:
        """One bad entry fails the statement, so halve it until the bad ones are alone."""
        columns = dict.fromkeys(column for shape in shapes for column in shape.placeholders)
        # OFFSET keeps the NULLs from being folded in, and the constant keeps the scan in the plan.
        select = (
            f"SELECT 0, {', '.join(shape.sql for shape in shapes)} "
            f"FROM (SELECT {', '.join(columns)} OFFSET 0) t"
        )
        try:
            answers: list[str] | list[Refusal] = self._session.explain(select)[1:]
        except StatementError as error:
            if len(shapes) > 1 and error.reason != "timeout":
                self._explain(shapes[: len(shapes) // 2])
                self._explain(shapes[len(shapes) // 2 :])
                return
            answers = [Refusal(str(error), error.sqlstate.startswith("22"))] * len(shapes)
        self._answers.update(zip((shape.sql for shape in shapes), answers, strict=True))


def _chunks(shapes: list[Outline]) -> Iterator[list[Outline]]:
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
